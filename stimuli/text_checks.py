"""Noticing that a reader's rows are not the text that they read: holes, doubled rows, a wrong order.

The evidence is a column of positions, where the table has one, and the other readers of the same context.
"""

from collections import Counter
from difflib import SequenceMatcher
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from .errors import InputError
from .sentences import run_starts, sentence_starts

# Names that corpora and eye trackers give to a word's position, without case or punctuation.
POSITIONS = ("position", "zone", "wordnr", "wordnum", "wordnumber", "wordindex", "wordpos", "wordposition",
             "wnum", "iaid", "contextlength")  # fmt: skip
MOST_COMPARED = 20  # odd readings of one context; a table with holes shows them in the first few
REMEDY = (
    "A model must read the whole text, in order. Keep every word's row, with an empty time where there is "
    "none; `trialsim words` builds such a table from the text and the positions."
)
TWICE = "two rows for one reader and word. Remove one, or give a second reading a context of its own."


class Reading(NamedTuple):
    """One reader's unbroken pass through one context."""

    subject: str
    context: str
    words: tuple[str, ...]
    rows: np.ndarray


def check_running_text(trials: pd.DataFrame) -> None:
    """Raise InputError if the rows give a reader a text with holes, doubled words or words out of order.

    trials: `stimulus` and, where there are any, `subject`, `context`, `condition` and a column of positions,
        in the order of presentation. Messages give the index as the row's number.
    """
    source = trials.attrs.get("source", "the table")
    trials = trials.assign(
        **{name: "1" for name in ("subject", "context", "condition") if name not in trials}
    )
    trials = trials.iloc[np.argsort(pd.factorize(trials.subject)[0], kind="stable")]
    starts = run_starts(trials.subject, trials.context)
    for column in trials.columns:
        if "".join(filter(str.isalnum, str(column).lower())) in POSITIONS:
            _check_positions(trials, column, starts, source)
            break

    first = trials[starts]
    pieces = np.flatnonzero(starts)[1:]
    words, rows = (
        np.split(trials.stimulus.to_numpy(dtype=object), pieces),
        np.split(trials.index.values, pieces),
    )
    readings = [*map(Reading, first.subject, first.context, map(tuple, words), rows)]
    _check_returns(readings, source)
    for group in first.groupby(["context", "condition"], sort=False, dropna=False).indices.values():
        _check_versions([readings[n] for n in group], source)


def _refuse(source: str, rows: tuple[int, ...], problem: str) -> NoReturn:
    place = f"row {rows[0]}" if len(rows) == 1 else f"rows {min(rows)} and {max(rows)}"
    raise InputError(f"In {source}, {place}: {problem}")


def _check_positions(trials: pd.DataFrame, column: str, starts: np.ndarray, source: str) -> None:
    """Positions must rise by one, from the start of each context or of each sentence."""
    position = pd.to_numeric(trials[column], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if np.isnan(position).any() or (position % 1).any():
        return
    step = np.diff(position, prepend=np.nan)
    ones = (step[~starts] == 1).sum()
    if starts.all() or (not ones and len(np.unique(position)) < 4):  # a place on the screen, not in the text
        return
    lowest = position.min()
    numbered_through = ones and (step[starts] == 1).sum() > starts.sum() / 2
    restarts = (position == lowest) & ((step != 0) | sentence_starts(trials.stimulus))
    sound = (step == 1) | (restarts & (lowest <= 1)) | (starts & bool(numbered_through))
    if sound.all():
        return
    at = int(np.argmin(sound))
    visit = pd.MultiIndex.from_arrays([trials.subject, trials.context, position, trials.stimulus])
    same = np.flatnonzero(visit == visit[at])
    if len(same) > 1 and (not starts[at] and step[at] <= 0 or same[0] < at):
        _refuse(source, tuple(trials.index[same[:2]]), TWICE)
    came = "the context starts at" if starts[at] else f"it goes from {position[at - 1]:.0f} to"
    _refuse(
        source,
        (trials.index[at],),
        f"by column '{column}', rows are missing or out of order: {came} {position[at]:.0f}. {REMEDY} "
        "If the column does not count words, rename it.",
    )


def _check_returns(readings: list[Reading], source: str) -> None:
    """A reader may meet a context's name again, but not its words, and not word by word."""
    earlier: dict[tuple[str, str], Reading] = {}
    for reading in readings:
        first = earlier.setdefault((reading.subject, reading.context), reading)
        if first is reading:
            continue
        size = len(reading.words)
        for at, word in enumerate(first.words):
            if word == reading.words[0] and first.words[at : at + size] == reading.words:
                _refuse(source, (first.rows[at], reading.rows[0]), TWICE)
        if size == 1 and " " not in reading.words[0].strip():
            _refuse(
                source,
                (first.rows[-1], reading.rows[0]),
                f"subject {reading.subject} leaves context {reading.context} and comes back to it for one "
                "word, so the rows are not in reading order. Sort them with --order-by.",
            )


def _check_versions(readings: list[Reading], source: str) -> None:
    """A text that only one reader met is suspect. One that several met is a version of the item."""
    counts = Counter(reading.words for reading in readings)
    if len(counts) == 1:
        return
    usual = max(readings, key=lambda reading: (counts[reading.words], len(set(reading.words))))
    odd = [reading for reading in readings if counts[reading.words] == 1 and reading is not usual]
    for reading in odd[:MOST_COMPARED]:
        if reading.words != usual.words[: len(reading.words)]:  # a reader may stop early
            _compare(reading, usual, source)


def _sentences(reading: Reading) -> list[tuple[int, tuple[str, ...]]]:
    edges = [*np.flatnonzero(sentence_starts(reading.words)), len(reading.words)]
    return [(start, reading.words[start:end]) for start, end in zip(edges, edges[1:], strict=False)]


def _unshared(reading: Reading, other: Reading) -> Reading:
    """The reading without the sentences that the other has too, since trials may come in any order."""
    shared = Counter(sentence for _, sentence in _sentences(other))
    kept: list[int] = []
    for start, sentence in _sentences(reading):
        shared[sentence] -= 1
        if shared[sentence] < 0:
            kept += range(start, start + len(sentence))
    return reading._replace(words=tuple(reading.words[at] for at in kept), rows=reading.rows[kept])


def _compare(reading: Reading, usual: Reading, source: str) -> None:
    _check_doubles(reading, usual, source)
    _check_doubles(usual, reading, source)
    one, two = _unshared(reading, usual), _unshared(usual, reading)
    if not one.words or not two.words:
        return
    who = f"in context {one.context}, subject {one.subject} and subject {two.subject} read"
    versions = "If these are versions of one item, give each its own context, or add a condition column."
    edits = SequenceMatcher(None, one.words[:2000], two.words[:2000], autojunk=False).get_opcodes()
    kinds = Counter(kind for kind, *_ in edits)
    matched = sum(end - start for kind, start, end, *_ in edits if kind == "equal")
    _, at, at_end, other_at, other_end = next((edit for edit in edits if edit[0] != "equal"), edits[-1])
    rows = (one.rows[min(at, len(one.rows) - 1)], two.rows[min(other_at, len(two.rows) - 1)])
    if Counter(one.words) == Counter(two.words):
        _refuse(source, rows, f"{who} the same words in different orders. Sort with --order-by. {versions}")
    shorter = min(len(one.words), len(two.words), 2000)
    if matched > shorter / 2 and kinds["insert"] + kinds["delete"] > kinds["replace"]:
        extra = " ".join((one.words[at:at_end] or two.words[other_at:other_end])[:8])
        _refuse(source, rows, f"{who} the same text, but one of them lacks '{extra}'. {REMEDY} {versions}")


def _check_doubles(reading: Reading, other: Reading, source: str) -> None:
    """Raise if the reading is the other one up to a point at which it repeats what came before."""
    words = reading.words
    if len(words) <= len(other.words) or not set(words) <= set(other.words):
        return
    at = next((n for n, word in enumerate(other.words) if words[n] != word), len(other.words))
    for back in {1, len(words) - len(other.words), at} - {0}:
        if back <= at and words[at - back : at] == words[at : at + back]:
            _refuse(source, (reading.rows[at - back], reading.rows[at]), TWICE)
    if at == len(other.words) == len(words) - 1 and sentence_starts(words)[at:].all() != (words[at] == ""):
        _refuse(source, (reading.rows[words.index(words[at])], reading.rows[at]), TWICE)
