"""How much of the test text a fit could have memorised (the paper's Figure S9b)."""

import re
from collections.abc import Sequence

import numpy as np

from .folds import Fold, Layout

NAMES = ("words", "bigrams", "trigrams")


def ngram_overlap(stimuli: Sequence[str] | np.ndarray, layout: Layout, folds: list[Fold]) -> dict[str, float]:
    """The share of the test rows' words, bigrams and trigrams that also occur in training, over all folds.

    Case and punctuation are ignored. An n-gram stays within a context, and belongs to the row of its last word.
    """
    order = np.argsort(layout.times(0))
    spoken = [(row, word) for row in order for word in re.findall(r"\w+(?:'\w+)*", stimuli[row].casefold())]
    rows, words = np.array([row for row, _ in spoken], int), [word for _, word in spoken]
    context, shares = layout.context[rows], {}
    for back, name in enumerate(NAMES):
        ends = np.flatnonzero(context[back:] == context[: max(0, len(rows) - back)]) + back
        known: dict[tuple[str, ...], int] = {}
        grams = np.array(
            [known.setdefault(tuple(words[end - back : end + 1]), len(known)) for end in ends], int
        )
        seen = np.concatenate(
            [
                np.isin(grams[np.isin(rows[ends], test)], grams[np.isin(rows[ends], train)])
                for train, test in folds
            ]
        )
        shares[name] = float(seen.mean()) if len(seen) else np.nan
    return shares
