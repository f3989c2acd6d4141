"""Any public data set as a trial table, by name."""

import os
from pathlib import Path

import pandas as pd

from ..errors import InputError
from ..files import sealed
from ..speech import natural_stories_speech
from .catalogue import find_dataset
from .neural import NEURAL, load_neural
from .reading import natural_stories, ucl
from .store import fetch


def load_trials(name: str, speech: bool = False) -> pd.DataFrame:
    """A data set's trials, ready to replay, with reading times where it has them.

    speech: Natural Stories as spoken, with each word's onset and duration, in place of its readers' times.
    """
    name, _ = find_dataset(name)
    if name == "naturalstories":
        words = fetch(name, "all_stories.tok")
        if not speech:
            return natural_stories(words, fetch(name, "processed_RTs.tsv"))
        timings = {story: fetch(name, f"audio/{story}_aligned.TextGrid") for story in range(1, 11)}
        return natural_stories_speech(words, timings)
    if speech:
        raise InputError(f"Only naturalstories has the timings of spoken words; {name} has none.")
    if name == "ucl":
        return ucl(fetch(name, "all_measures.csv"))
    if name not in NEURAL:
        raise InputError(f"{name} is a language task, not an experiment, so it has no trial table.")
    return load_neural(name).trials


def write_trials(name: str, file: str | os.PathLike[str], speech: bool = False) -> Path:
    """Save `load_trials` as a new .csv or .parquet file."""
    path = Path(file)
    if path.suffix not in (".csv", ".parquet"):
        raise InputError(f"A trial table is written as .csv or .parquet, and {path} is neither.")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or remove it.")
    trials = load_trials(name, speech)
    with sealed(path) as draft:
        (trials.to_csv if path.suffix == ".csv" else trials.to_parquet)(draft, index=False)
    return path
