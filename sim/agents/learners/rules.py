"""Baselines that follow a rule and learn no values."""

import numpy as np

from ...agent import Agent, Feedback, Response, State, Trial
from .parameters import per_choice, within


class Chance(Agent):
    """Every response is equally likely."""

    needs = ()

    def start(self) -> None:
        self.guess = Response(probabilities=[1 / len(self.choices)] * len(self.choices))

    def respond(self, trial: Trial) -> Response:
        return self.guess

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


class WinStayLoseShift(Agent):
    """Repeats its last response to a stimulus after a win, and changes it after a loss.

    `stay` and `shift` are the probabilities of doing so, and the other responses share the rest equally.
    A win is a reward above `win`.
    """

    needs = ()
    sweeps = True
    bounds = {"stay": (0.001, 0.999), "shift": (0.001, 0.999)}

    def __init__(self, stay: float = 0.9, shift: float = 0.9, win: float = 0.0) -> None:
        self.stay, self.shift, self.win = within("stay", stay, 0, 1), within("shift", shift, 0, 1), win

    def start(self) -> None:
        self.shape = per_choice(self.choices, self.stay, self.shift)
        self.reset()

    def reset(self) -> None:
        self.last: dict[str, tuple[str, float]] = {}  # stimulus -> response and reward

    def respond(self, trial: Trial) -> Response:
        odds = np.full(self.shape, 1 / len(self.choices))
        if trial.stimulus in self.last:
            choice, reward = self.last[trial.stimulus]
            repeat = np.where(reward > self.win, self.stay, 1 - self.shift)
            odds[:] = (1 - repeat) / (len(self.choices) - 1)
            odds[self.choices.index(choice)] = repeat
        return Response(probabilities=odds)

    def learn(self, trial: Trial, feedback: Feedback) -> None:
        self.last[trial.stimulus] = feedback.choice, feedback.reward

    def state(self) -> State:
        return {"last": dict(self.last)}

    def restore(self, state: State) -> None:
        self.last = dict(state["last"])
