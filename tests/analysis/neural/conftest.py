import zlib
from itertools import count

import numpy as np
import pandas as pd
import pytest

from trialsim import sim

WIDTH = 8


def vector(text, salt=0):
    return np.random.default_rng([zlib.crc32(text.encode()), salt]).standard_normal(WIDTH, np.float32)


class Reader(sim.Agent):
    """`meaning` is a random vector for each stimulus, `other` is an unrelated one, and `memory` is a slow sum."""

    chooses = False

    def __init__(self, salt: int = 0):
        self.salt = salt
        self.reset()

    def reset(self):
        self.memory = np.zeros(WIDTH, np.float32)

    def layers(self):
        return ("other", "meaning", "memory")

    def respond(self, trial):
        meaning = vector(trial.stimulus, self.salt)
        self.memory = 0.95 * self.memory + meaning
        return sim.Response(
            layers={"other": vector(trial.stimulus, 99), "meaning": meaning, "memory": self.memory}
        )

    def look_ahead(self, contexts):
        return [self.reset() or [self.respond(trial) for trial in trials] for trials in contexts]


@pytest.fixture(scope="session")
def replay(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("runs"), count()

    def run(trials, salt=0, record="all", **options):
        return sim.replay(
            trials,
            f"{__file__}:Reader:salt={salt}",
            folder / str(next(names)),
            record=record,
            jobs=1,
            **options,
        )

    return run


@pytest.fixture(scope="session")
def plant():
    """Responses with a column for each unit, whose correlation with `meaning` is `r` in the population."""

    def responses(stimuli, r=0.6, units=6, seed=0, dimensions=WIDTH):
        random = np.random.default_rng(seed)
        weights = random.standard_normal((WIDTH, units)) * (np.arange(WIDTH) < dimensions)[:, None]
        signal = np.array([vector(text) for text in stimuli]) @ (weights / np.linalg.norm(weights, axis=0))
        values = r * signal + np.sqrt(1 - r**2) * random.standard_normal(signal.shape)
        return pd.DataFrame(values, columns=[f"v{unit}" for unit in range(units)])

    return responses


@pytest.fixture(scope="session")
def trials():
    """Ten stories of 40 sentences."""
    rows = [(f"story{n // 40}", f"id{n}", f"This is sentence {n:03d}.") for n in range(400)]
    return pd.DataFrame(rows, columns=["context", "item", "stimulus"])


@pytest.fixture(scope="session")
def run(replay, trials):
    return replay(trials)


@pytest.fixture
def responses(trials, plant):
    return plant(trials["stimulus"]).assign(item=trials["item"])
