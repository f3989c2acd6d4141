"""Aligned responses divided into parts that are fitted apart: experiments, networks, and unlike subjects."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...stimuli.errors import InputError, listing, suggest
from ...stimuli.tables.cells import match_column
from .alignment import Alignment, Take, find_trial_column
from .folds import MIN_GROUPS, Layout
from .protocols import Protocol
from .samples import Samples, codes, same_sequence

MIN_ROWS = 30
MAX_ROWS = 200_000
OVERLAP = 0.9  # subjects with this share of their rows in common are fitted together


@dataclass(frozen=True)
class Part:
    """Responses `values` (rows, units), with each row's sample and each unit's place in the alignment."""

    experiment: str
    samples: np.ndarray
    units: np.ndarray
    values: np.ndarray
    layout: Layout


class Divider:
    """Divides one alignment. `notes` gathers what it had to leave out or assume."""

    def __init__(
        self, samples: Samples, alignment: Alignment, protocol: Protocol, groups: str | None
    ) -> None:
        self.samples, self.alignment, self.protocol = samples, alignment, protocol
        self.groups = groups or alignment.responses.groups
        if self.groups and self._labels(self.groups, alignment.takes[0]) is None:
            known = dict.fromkeys([*samples.columns, *alignment.responses.rows])
            raise InputError(f"No column '{self.groups}' can give the groups. {suggest(self.groups, known)}")
        self.notes: dict[str, None] = {}
        self.takes = list(self._by_experiment())

    def parts(self, same_states: bool) -> list[Part]:
        """Parts whose subjects read the same texts and, with `same_states`, left the agent in the same states."""
        facts = self.samples.facts
        identity = codes(facts["slot"], facts["state"]) if same_states else facts["slot"].to_numpy()
        cohorts: list[tuple[tuple[str, str], np.ndarray, list[Take]]] = []
        for name, take in sorted(self.takes, key=lambda named: -len(named[1].rows)):
            own = identity[take.samples]
            for other, rows, members in cohorts:
                if other == name and np.isin(own, rows).sum() >= OVERLAP * len(rows):
                    members.append(take)
                    break
            else:
                cohorts.append((name, own, [take]))
        return [
            self._part(name[0], takes, identity) for name, _, takes in sorted(cohorts, key=lambda one: one[0])
        ]

    def _labels(self, name: str, take: Take, samples: np.ndarray | None = None) -> np.ndarray | None:
        """A column of the trials (at `samples`, if not the take's own), or else of the responses."""
        responses = self.alignment.responses
        if ours := find_trial_column(self.samples, name):
            return self.samples.columns[ours].to_numpy()[take.samples if samples is None else samples]
        theirs = match_column(responses.rows, name, responses.source)
        return responses.rows[theirs].to_numpy()[take.rows] if theirs else None

    def _by_experiment(self) -> Iterator[tuple[tuple[str, str], Take]]:
        """Each subject's observed rows in each experiment, and their usable units in each network."""
        values, networks = self.alignment.responses.values, self.alignment.units["network"].to_numpy()
        skipped, kept = [], 0
        for take in self.alignment.takes:
            labels = self._labels("experiment", take)
            experiments = (
                pd.Series("" if labels is None else labels, range(len(take.rows))).astype("str").fillna("")
            )
            for experiment, rows in experiments.groupby(experiments).indices.items():
                own = values[np.ix_(take.rows[rows], take.columns)]
                usable = np.fmax.reduce(own) > np.fmin.reduce(own)
                rows = rows[~np.isnan(own[:, usable]).all(axis=1)]
                if len(rows) < MIN_ROWS:
                    skipped.append(f"{take.subject} in {experiment}" if experiment else take.subject)
                    continue
                for network in np.unique(networks[take.units[usable]]):
                    units, kept = usable & (networks[take.units] == network), kept + 1
                    chosen = take.columns[units], take.rows[rows], take.samples[rows], take.units[units]
                    yield (experiment, network), Take(take.subject, *chosen)
        if not kept:
            raise InputError(
                f"A score needs {MIN_ROWS} or more rows of responses that vary, for one subject in one experiment. "
                f"{self.alignment.responses.source} has no such subject."
            )
        if skipped:
            self.notes[
                f"Skipped for want of {MIN_ROWS} rows that vary ({len(skipped)}): {listing(skipped)}."
            ] = None

    def _part(self, experiment: str, takes: list[Take], identity: np.ndarray) -> Part:
        first = np.unique(identity, return_index=True)[1]  # the first subject's sample stands for all like it
        rows = pd.concat(
            pd.DataFrame({"sample": (alike := first[identity[take.samples]]), "stored": take.rows}).assign(
                group=self._labels(self.groups or "context", take, alike)
            )
            for take in takes
        )
        rows = rows.drop_duplicates("sample").sort_values("stored" if self.protocol.published else "sample")
        if len(rows) > MAX_ROWS:
            raise InputError(f"One fit would have {len(rows):,} rows; the limit is {MAX_ROWS:,}.")
        takes = sorted(takes, key=lambda take: take.units[0])
        place, blocks = pd.Index(rows["sample"]), []
        for take in takes:
            blocks.append(block := np.full((len(rows), len(take.units)), np.nan))
            at = place.get_indexer(first[identity[take.samples]])
            block[at] = self.alignment.responses.values[np.ix_(take.rows, take.columns)]
        units = np.concatenate([take.units for take in takes])
        return Part(experiment, place.to_numpy(), units, np.hstack(blocks), self._layout(rows))

    def _layout(self, rows: pd.DataFrame) -> Layout:
        facts = self.samples.facts.iloc[rows["sample"]]
        if self.groups and (rows["group"].isna() | (rows["group"] == "")).any():
            raise InputError(f"The column '{self.groups}' has empty cells, so it cannot give the groups.")
        label = facts["text"] if rows["group"].isna().any() else rows["group"]
        # Scikit-learn deals out groups by their sorted labels, so those of a published protocol stay numbers.
        as_numbers = pd.to_numeric(label, errors="coerce")
        label = (
            as_numbers
            if as_numbers.nunique() == label.nunique() and as_numbers.notna().all()
            else label.astype("str")
        ).to_numpy()
        # Groups with the same stimuli are one, whatever they are called.
        order = np.argsort(rows["sample"].to_numpy())
        alike = same_sequence(facts["item"].to_numpy()[order], label[order])[np.argsort(order)]
        group = label[np.unique(alike, return_index=True)[1]][alike]
        context = codes(facts["text"], facts.groupby(["text", "position"]).cumcount())
        stratify = self.alignment.responses.running_text
        layout = Layout(group, facts["item"].to_numpy(), context, facts["position"].to_numpy(), 0, stratify)

        count = alike.max() + 1
        if count >= MIN_GROUPS or self.protocol.shuffled:
            return layout
        if self.groups:
            raise InputError(
                f"Folds need {MIN_GROUPS} or more groups with different stimuli, and '{self.groups}' gives {count}. "
                "Choose other --groups."
            )
        layout = layout.in_stretches()
        note = f"With only {count} different context(s), folds hold out stretches of consecutive rows"
        self.notes[f"{note}, and the {layout.margin} rows on each side of them do not train."] = None
        return layout
