"""Learning the value of each response to each stimulus."""

import numpy as np

from ...agent import Agent, Feedback, Response, State, Trial
from .parameters import per_choice, within


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the first axis. SciPy's takes three times as long on arrays this small."""
    weights = np.exp(scores - np.maximum.reduce(scores))
    return weights / np.add.reduce(weights)


class QLearning(Agent):
    """Q-learning with a softmax: values start at 0, per stimulus, and reset with the context.

    P(a | s) is proportional to exp(beta Q[s, a]), and then Q[s, a] += alpha (reward - Q[s, a]).
    """

    needs: tuple[str, ...] = ()
    sweeps = True
    bounds = {"alpha": (0.001, 1.0), "beta": (0.01, 100.0)}

    def __init__(self, alpha: float = 0.1, beta: float = 5.0) -> None:
        self.alpha, self.beta = within("alpha", alpha, 0, 1), within("beta", beta, 0)

    def start(self) -> None:
        self.shape = per_choice(self.choices, self.alpha, self.beta)
        self.reset()

    def reset(self) -> None:
        self.values: dict[str, np.ndarray] = {}

    def policy(self, stimulus: str) -> np.ndarray:
        if stimulus not in self.values:
            self.values[stimulus] = np.zeros(self.shape)
        return softmax(self.beta * self.values[stimulus])

    def respond(self, trial: Trial) -> Response:
        return Response(probabilities=self.policy(trial.stimulus))

    def learn(self, trial: Trial, feedback: Feedback) -> None:
        values, chosen = self.values[trial.stimulus], self.choices.index(feedback.choice)
        values[chosen] += self.alpha * (feedback.reward - values[chosen])

    def state(self) -> State:
        return {"stimuli": list(self.values), "values": np.array(list(self.values.values()))}

    def restore(self, state: State) -> None:
        self.values = dict(zip(state["stimuli"], state["values"].copy(), strict=True))


class WorkingMemoryMixture(QLearning):
    """Q-learning mixed with a working memory that is quick, small and forgetful (Collins and Frank 2012).

    Memory takes each reward in one trial, and every trial it decays by `decay` towards 1 / choices.
    Its softmax has the share weight * min(1, capacity / set size) of the policy. `set_size` names the
    column that holds the set size; without it, that is the number of stimuli met so far in the context.
    """

    needs: tuple[str, ...] = ("stimulus",)
    bounds = QLearning.bounds | {"capacity": (1.0, 7.0), "weight": (0.0, 1.0), "decay": (0.0, 1.0)}

    def __init__(
        self,
        alpha: float = 0.05,
        beta: float = 8.0,
        capacity: float = 3.0,
        weight: float = 0.8,
        decay: float = 0.1,
        set_size: str | None = None,
    ) -> None:
        super().__init__(alpha, beta)
        self.capacity, self.weight = within("capacity", capacity, 0), within("weight", weight, 0, 1)
        self.kept = 1 - within("decay", decay, 0, 1)
        self.set_size = set_size
        if set_size:
            self.needs = ("stimulus", set_size)

    def start(self) -> None:
        self.shape = per_choice(self.choices, self.alpha, self.beta, self.capacity, self.weight, self.kept)
        self.reset()

    def reset(self) -> None:
        super().reset()
        # A trace is memory's distance from 1 / choices, brought up to date only when its stimulus comes.
        self.traces: dict[str, tuple[int, np.ndarray]] = {}
        self.time = 0

    def respond(self, trial: Trial) -> Response:
        self.time += 1
        slow = self.policy(trial.stimulus)
        then, trace = self.traces.get(trial.stimulus) or (self.time, np.zeros(self.shape))
        trace *= self.kept ** (self.time - then)
        self.traces[trial.stimulus] = self.time, trace
        size = trial.columns[self.set_size] if self.set_size else len(self.traces)
        share = self.weight * np.minimum(1, self.capacity / size)
        return Response(probabilities=slow * (1 - share) + share * softmax(self.beta * trace))

    def learn(self, trial: Trial, feedback: Feedback) -> None:
        super().learn(trial, feedback)
        _, trace = self.traces[trial.stimulus]
        trace[self.choices.index(feedback.choice)] = feedback.reward - 1 / len(self.choices)

    def state(self) -> State:
        seen, traces = (
            [then for then, _ in self.traces.values()],
            [trace for _, trace in self.traces.values()],
        )
        return super().state() | {"time": self.time, "seen": seen, "traces": np.array(traces)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.time = state["time"]
        traces = zip(state["seen"], state["traces"].copy(), strict=True)
        self.traces = dict(zip(state["stimuli"], traces, strict=True))
