"""A control that knows where it is in a text, and nothing of what the text says."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .reader import Reader, Reading

_FIRST_PLACES = 8


class Position(Reader):
    """A control: only the position in the context, and the number of words in the stimulus.

    Its layer has 11 units: the number of words, the log of the stimulus's place in the context and of the
    words read so far, and an indicator for each of the first eight places. In a pause all are zero.
    """

    measures = ("n_words",)
    pool = "sum"  # the rate of words in a pause is zero

    def layers(self) -> tuple[str, ...]:
        return ("position",)

    def info(self) -> dict[str, Any]:
        return {"family": "control", "trained": False}

    def read(self, contexts: Sequence[Sequence[str]], skip: int = 0) -> Reading:
        units = np.concatenate([_units(stimuli)[skip:] for stimuli in contexts]).astype(np.float32)
        return Reading({"n_words": units[:, 0]}, dict.fromkeys(self.record, units))


def _units(stimuli: Sequence[str]) -> np.ndarray:
    words = np.array([len(stimulus.split()) for stimulus in stimuli])
    place = np.arange(1, len(words) + 1)
    return np.column_stack([words, np.log(place), np.log(words.cumsum()), np.eye(len(words), _FIRST_PLACES)])
