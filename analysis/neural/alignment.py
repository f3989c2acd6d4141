"""Which row of the responses belongs to which trial. What is ambiguous is refused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...stimuli.datasets import Responses
from ...stimuli.errors import InputError, listing
from ...stimuli.tables.cells import match_column, require_column, typed
from .samples import Samples, codes

Key = dict[str, str]  # a column of the trials -> the responses' name for it


class Take(NamedTuple):
    """One subject's responses: values[rows][:, columns] belong to `samples`, and to `units` of the alignment."""

    subject: str
    columns: np.ndarray
    rows: np.ndarray
    samples: np.ndarray
    units: np.ndarray


@dataclass(frozen=True)
class Alignment:
    responses: Responses
    takes: list[Take]
    units: pd.DataFrame  # subject, unit, region, network
    method: str
    notes: list[str]


def align(samples: Samples, responses: Responses, key: Sequence[str] = ()) -> Alignment:
    """Match rows by `key`, or else by the columns that the two tables share, or else by position."""
    pairs = _named_key(samples, responses, key) if key else _shared_key(samples, responses)
    ours, theirs = _key_codes(samples, responses, pairs)
    responses, theirs, notes = _without_repetitions(responses, theirs, pairs)
    matcher = _Matcher(samples, responses, pairs, ours, theirs)

    takes, count = [], 0
    for subject, columns, rows, found in matcher.matches():
        takes.append(Take(subject, columns, rows, found, np.arange(count, count := count + len(columns))))
    units = pd.concat(responses.units.iloc[take.columns].assign(subject=take.subject) for take in takes)
    units = units.assign(region=units.get("region", units["unit"]), network=units.get("network", ""))
    units = units[["subject", "unit", "region", "network"]].reset_index(drop=True)

    by = listing(pairs.values())
    if matcher.by_position:
        agreeing = (
            f"they agree in {by}, which does not tell all rows apart" if pairs else "they share no column"
        )
        notes.append(
            f"Responses and {samples.noun} were aligned by position: {agreeing}. To check it, use --key."
        )
    method = f"Responses are aligned by {'position' if matcher.by_position else by}."
    return Alignment(responses, takes, units, method, [*responses.notes, *notes, *matcher.notes(takes)])


def find_trial_column(samples: Samples, name: str) -> str | None:
    """A column of the trials, by its name there or by the one that it had before it was given a role."""
    roles = {old.casefold(): role for role, old in samples.mapping.items() if role in samples.columns}
    return roles.get(name.casefold()) or match_column(samples.columns, name, "the trials")


def _named_key(samples: Samples, responses: Responses, key: Sequence[str]) -> Key:
    pairs = {}
    for ours, _, theirs in (entry.partition("=") for entry in key):
        column = find_trial_column(samples, ours) or require_column(
            samples.columns, ours, str(samples.run.path)
        )
        pairs[column] = require_column(responses.rows, theirs or ours, responses.source)
    return pairs


def _shared_key(samples: Samples, responses: Responses) -> Key:
    if responses.key and all(find_trial_column(samples, name) for name in responses.key):
        pairs = _named_key(samples, responses, responses.key)
        return pairs | (
            {"stimulus": "stimulus"} if "stimulus" in samples.columns and "stimulus" in responses.rows else {}
        )
    pairs = {ours: name for name in responses.rows if (ours := find_trial_column(samples, name))}
    if "stimulus" in samples.columns and "stimulus" not in pairs:
        # The stimuli may stand under another name, such as `sentence`.
        shown = samples.columns["stimulus"].str.strip()
        for name, cells in responses.rows.drop(columns=list(pairs.values())).items():
            if cells.astype("str").str.strip().isin(shown).mean() > 0.5 and cells.nunique() > 2:
                pairs["stimulus"] = name
    return pairs


def _key_codes(samples: Samples, responses: Responses, pairs: Key) -> tuple[np.ndarray, np.ndarray]:
    """A number for each sample and for each row of responses, equal where their keys are."""
    count = len(samples.columns)
    columns = [
        _comparable(samples.columns[ours], responses.rows[theirs], numeric=ours != "stimulus")
        for ours, theirs in pairs.items()
        if ours != "subject"
    ]
    both = codes(np.zeros(count + len(responses.rows)), *columns)
    return both[:count], both[count:]


def _comparable(ours: pd.Series, theirs: pd.Series, numeric: bool = True) -> pd.Series:
    """Two columns end to end: as numbers, so that 1 is 1.0 and 01, unless that would confuse two labels."""
    texts = [side.astype("str").fillna("").str.strip().reset_index(drop=True) for side in (ours, theirs)]
    if numeric:
        values = [
            pd.to_numeric(typed(text.to_frame("key"))["key"], errors="coerce").round(6) for text in texts
        ]
        if all(a.nunique(dropna=False) == b.nunique() for a, b in zip(values, texts, strict=True)):
            return pd.concat(values) if pd.concat(values).notna().any() else pd.concat(texts)
    return pd.concat(texts)


def _subjects(responses: Responses, pairs: Key) -> pd.Series | None:
    """Each row's subject, if the responses have rows for each."""
    name = pairs.get("subject") or match_column(responses.rows, "subject", responses.source)
    if name is None or "subject" in responses.units:
        return None
    subjects = responses.rows[name].astype("str").fillna("").str.strip()
    if (empty := subjects == "").any():
        raise InputError(
            f"{responses.source}, row {subjects.index[empty][0]}: the subject is empty. Fill it in."
        )
    return subjects


def _without_repetitions(
    responses: Responses, key: np.ndarray, pairs: Key
) -> tuple[Responses, np.ndarray, list[str]]:
    """BrainIO files have a row for each repetition of a stimulus. Where the trials do not, take their mean."""
    subjects = _subjects(responses, pairs)
    same = key if subjects is None else codes(key, subjects)
    first = np.sort(np.unique(same, return_index=True)[1])
    repeated = "repetition" in responses.rows and "repetition" not in pairs.values()
    if not (pairs and repeated and len(first) < len(key)) or len(
        set(codes(same, responses.rows["repetition"]))
    ) < len(key):
        return responses, key, []
    means = pd.DataFrame(responses.values).groupby(same, sort=False).mean().to_numpy()
    note = f"Repetitions were averaged, from {len(key):,} rows to {len(first):,}."
    return replace(responses, values=means, rows=responses.rows.iloc[first]), key[first], [note]


class _Matcher:
    def __init__(
        self, samples: Samples, responses: Responses, pairs: Key, ours: np.ndarray, theirs: np.ndarray
    ):
        self.samples, self.responses, self.pairs, self.ours, self.theirs = (
            samples,
            responses,
            pairs,
            ours,
            theirs,
        )
        self.own: dict[str, np.ndarray] = samples.columns.groupby("subject", sort=False).indices
        self.state = samples.facts["state"].to_numpy()
        self.by_position, self.strangers, self.unanswered = False, list[str](), 0

    def matches(self) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
        """For each subject of the responses: their name, columns and rows, and those rows' samples."""
        rows, columns = (np.arange(size) for size in self.responses.values.shape)
        if "subject" in self.responses.units:
            owned = self.responses.units.groupby("subject", sort=False).indices
            people = {name: (units, rows) for name, units in owned.items()}
        elif (subjects := _subjects(self.responses, self.pairs)) is not None:
            people = {
                name: (columns, own) for name, own in subjects.groupby(subjects, sort=False).indices.items()
            }
        else:
            yield from self._unnamed(columns, rows)
            return
        names = codes(_comparable(pd.Series(list(self.own)), pd.Series(list(people))))
        replayed = dict(zip(names, self.own.values(), strict=False))
        seats = [replayed.get(name) if len(self.own) > 1 else None for name in names[len(self.own) :]]
        for (name, (columns, rows)), seat in zip(people.items(), seats, strict=True):
            if seat is None and any(other is not None for other in seats):
                self.strangers.append(name)
            else:
                yield name, columns, *self._match(self._everyone() if seat is None else seat, rows)

    def notes(self, takes: list[Take]) -> Iterator[str]:
        used = np.concatenate([take.rows for take in takes])
        if self.strangers:
            yield f"These subjects are not in the run, and were left out: {listing(self.strangers)}."
        elif len(left := np.delete(self.responses.rows.index, used)):
            yield f"{len(left):,} rows of responses match no trial, and were left out (rows {listing(left, 5)})."
        if self.unanswered:
            yield f"Up to {self.unanswered:,} {self.samples.noun} of a subject have no row of responses."

    def _unnamed(
        self, columns: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
        """Responses with no subject: a mean over people, or else a row for each trial of each subject."""
        if len(self.own) == 1 or len(rows) != len(self.state):
            yield "all", columns, *self._match(self._everyone(), rows)
            return
        table_row = self.samples.facts["table_row"]
        in_file = np.argsort(table_row.to_numpy()) if table_row.is_unique else np.arange(len(table_row))
        rows, found = self._match(in_file, rows)
        for name, own in self.own.items():
            if (theirs := np.isin(found, own)).any():
                yield name, columns, rows[theirs], found[theirs]

    def _everyone(self) -> np.ndarray:
        """The first subject's samples if all subjects' are the same, and otherwise all samples."""
        first, *others = self.own.values()
        alike = all(np.array_equal(self.state[first], self.state[other]) for other in others)
        return first if alike else np.arange(len(self.state))

    def _match(self, candidates: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have a sample among the candidates, and those samples."""
        theirs = self.theirs[rows]
        if np.array_equal(self.ours[candidates], theirs):
            if len(set(theirs)) < len(theirs):
                self._allow_position(rows, candidates)
            return rows, candidates
        source, noun, by = self.responses.source, self.samples.noun, listing(self.pairs.values())
        if not set(self.pairs) - {"subject"}:
            raise InputError(
                f"{source} has {len(rows):,} rows for {len(candidates):,} {noun}, and no column in common with "
                f"them. Add one of {listing(self.samples.columns)}, or pair two with --key TRIALS=RESPONSES."
            )
        if (twice := pd.Index(theirs).duplicated(keep=False)).any():
            same = self.responses.rows.index[rows[theirs == theirs[twice][0]]]
            raise InputError(
                f"{source}, rows {listing(same, 4)} have the same {by}, so their {noun} cannot be told apart. "
                "Add a column that does (a subject, or a position), and name it in --key."
            )
        candidates = candidates[~pd.Index(codes(self.ours[candidates], self.state[candidates])).duplicated()]
        ours = pd.Index(self.ours[candidates])
        if (unclear := np.isin(theirs, ours[ours.duplicated()])).any():
            raise InputError(
                f"{source}, row {self.responses.rows.index[rows[unclear][0]]}: its {by} fits several {noun} in "
                "which the agent's state differs. Add a column that tells them apart, such as subject or nth_trial."
            )
        candidates, ours = candidates[~ours.duplicated()], ours.drop_duplicates()
        found = ours.get_indexer(theirs)
        if (count := (found >= 0).sum()) <= min(len(rows), len(candidates)) / 2:
            row = self.responses.rows.iloc[rows[found < 0][0]]
            raise InputError(
                f"Only {count:,} of {len(rows):,} rows of {source} match the run's {noun} by {by}. Row {row.name} "
                f"({listing(row[list(self.pairs.values())])}) does not. Check the file, or choose other --key columns."
            )
        self.unanswered = max(self.unanswered, len(candidates) - count)
        return rows[found >= 0], candidates[found[found >= 0]]

    def _allow_position(self, rows: np.ndarray, candidates: np.ndarray) -> None:
        """Refuse to go by position where there is a sign that the two orders differ."""
        self.by_position = True
        if "stimulus" in self.pairs:
            return
        source, table = self.responses.source, self.samples.run.manifest["table"]
        if table and table["options"]["order_by"] and self.samples.noun == "trials":
            raise InputError(
                f"The trials were sorted by --order-by, so the order of the rows of {source} is not known. "
                "Give it a column of the trial table, and name that in --key."
            )
        for name, cells in typed(self.responses.rows.iloc[rows]).select_dtypes("number").items():
            if (
                (np.diff(np.sort(cells)) == 1).all()
                and not cells.is_monotonic_increasing
                and name not in self.pairs.values()
            ):
                raise InputError(
                    f"By its column '{name}', the rows of {source} are not in order, and no shared column can "
                    f"align them. If it counts the trials from 1, use --key nth_trial={name}."
                )
