"""Representational similarity: whether a layer and a brain find the same pairs of stimuli alike."""

import numpy as np
import pandas as pd

from .targets import standardised

MIN_UNITS = 3  # two units correlate at 1 or -1, whatever the stimuli
MAX_ROWS = 1000  # half a million pairs; a longer fold is thinned evenly


def ranked_rdm(patterns: np.ndarray) -> np.ndarray:
    """The ranks of 1 - r between each pair of rows of (rows, units), centred and of length 1.

    The dot product of two of these is their Spearman correlation. A missing value counts as its row's mean.
    """
    patterns = patterns[:: -(-len(patterns) // MAX_ROWS)].T
    scaled = standardised(patterns, np.arange(len(patterns)))
    scaled /= np.maximum(np.linalg.norm(scaled, axis=0), 1e-300)
    # Rounded, so that stimuli with equal patterns tie, and rounding error does not rank them.
    distances = 1 - (scaled.T @ scaled)[np.triu_indices(scaled.shape[1], 1)].round(12)
    ranks = pd.Series(distances).rank().to_numpy() - (len(distances) + 1) / 2
    return ranks / (np.linalg.norm(ranks) or np.nan)


def rdm_similarity(features: np.ndarray, responses: np.ndarray) -> float:
    """Spearman's correlation between the dissimilarity matrices of (rows, features) and (rows, units)."""
    return float(ranked_rdm(features) @ ranked_rdm(responses))
