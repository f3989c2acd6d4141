"""Maximum likelihood for many objectives at once, in few sweeps over the trials.

A sweep costs much the same for one parameter set as for a hundred, so what counts is the number of sweeps.
SciPy's optimisers ask for one point at a time. Here every fold and every start takes its step in the same
sweep, and the trials' own gradients give the curvature (Berndt, Hall, Hall and Hausman 1974).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

# Points (sets, d) in the unit cube -> log-likelihoods (trials, sets).
Sweep = Callable[[np.ndarray], np.ndarray]

NUDGE = 1e-6
ENOUGH = 1e-4  # nats: a step that promises less ends the climb
MOST_STEPS = 60
BEHIND = 3.0  # nats: a climber this far behind the best, and slowing, is dropped


@dataclass
class _Climber:
    objective: int
    point: np.ndarray
    value: float = -np.inf
    gain: float = np.inf
    damping: float = 0.03
    refused: bool = False  # the last step found nothing better
    slope: np.ndarray | None = None
    curvature: np.ndarray | None = None

    def proposals(self, lengths: tuple[float, ...]) -> list[np.ndarray]:
        if self.slope is None or self.curvature is None:
            return [self.point]
        free = ~(((self.point <= 0) & (self.slope < 0)) | ((self.point >= 1) & (self.slope > 0)))
        damped, slope = self.curvature + self.damping * np.diag(np.diag(self.curvature) + 1), self.slope

        def step(moving: np.ndarray) -> np.ndarray:
            change = np.zeros(len(moving))
            change[moving] = np.linalg.solve(damped[np.ix_(moving, moving)], slope[moving])
            return change

        if (newton := step(free)) @ slope < ENOUGH:
            return []
        steps = [length * newton for length in lengths]
        if self.gain < (newton @ slope) / 4 or self.refused:
            # At a kink, such as a capacity equal to a set size, the others can move only if that one stays.
            steps += [step(free & ~held) for held in np.eye(len(free), dtype=bool)[free]]
        return [np.clip(self.point + change, 0, 1) for change in steps]

    def consider(self, points: list[np.ndarray], trials: np.ndarray) -> None:
        """Move to the best of `points` if it is better. `trials` is (trials, points, 1 + d), as from `_nudged`."""
        values = trials[:, :, 0].sum(axis=0)
        best = int(values.argmax())
        self.refused = values[best] <= self.value
        if self.refused:
            self.damping *= 10
            return
        self.point, self.gain, self.value = points[best], values[best] - self.value, values[best]
        gradients = (trials[:, best, 1:] - trials[:, best, :1]) / _nudges(self.point)
        self.slope, self.curvature = gradients.sum(axis=0), gradients.T @ gradients
        self.damping = max(self.damping / 4, 1e-7)


def _nudges(point: np.ndarray) -> np.ndarray:
    return np.where(point < 0.5, NUDGE, -NUDGE)  # inwards, to stay within the bounds


def _nudged(point: np.ndarray) -> np.ndarray:
    return np.vstack([point, point + np.diag(_nudges(point))])


def maximize(
    sweep: Sweep, included: np.ndarray, size: int, rng: np.random.Generator, cheap: bool
) -> np.ndarray:
    """The best point for each objective, shape (objectives, size).

    `included` (objectives, trials) says which trials each objective sums. `cheap` says that more
    parameter sets cost little, which pays for a wider first look, more starts and a line search.
    """
    looks, starts, lengths = (1024, 8, (0.5, 1.0, 2.5)) if cheap else (64, 2, (1.0,))
    points = qmc.Sobol(size, rng=rng).random(looks)
    ranked = np.argsort(-(included @ sweep(points)), axis=1)
    climbers = [
        _Climber(objective, point)
        for objective, order in enumerate(ranked)
        for point in _spread(points[order[: looks // 8]], starts)
    ]
    active = climbers
    for _ in range(MOST_STEPS):
        moves = [(climber, tried) for climber in active if (tried := climber.proposals(lengths))]
        if not moves:
            break
        values = sweep(np.vstack([_nudged(point) for _, tried in moves for point in tried]))
        values = values.reshape(len(values), -1, size + 1)
        for (climber, tried), stop in zip(moves, np.cumsum([len(tried) for _, tried in moves]), strict=True):
            climber.consider(tried, values[included[climber.objective], stop - len(tried) : stop])
        leaders = _leaders(climbers, len(included))
        active = [one for one, _ in moves if _hopeful(one, leaders[one.objective])]
    return np.array([leader.point for leader in _leaders(climbers, len(included))])


def _spread(points: np.ndarray, count: int) -> list[np.ndarray]:
    """The first point, then those farthest from the chosen ones, so that starts lie on different hills."""
    chosen = [points[0]]
    while len(chosen) < count:
        chosen.append(points[np.min([((points - one) ** 2).sum(axis=1) for one in chosen], axis=0).argmax()])
    return chosen


def _leaders(climbers: list[_Climber], objectives: int) -> list[_Climber]:
    return [max((c for c in climbers if c.objective == o), key=lambda c: c.value) for o in range(objectives)]


def _hopeful(climber: _Climber, leader: _Climber) -> bool:
    behind = leader.value - climber.value
    same_hill = climber is not leader and np.abs(climber.point - leader.point).max() < 0.02
    stalled = climber.gain < ENOUGH / 10 or climber.damping > 1000
    return not (same_hill or stalled) and (behind < BEHIND or behind < 30 * climber.gain)
