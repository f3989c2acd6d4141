"""A score, with everything that is needed to judge it."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .ceiling import Ceiling
from .protocols import Protocol

SHOWN_UNITS = 200  # more than these are left out of the summary


@dataclass(frozen=True, repr=False)
class Score:
    """How well a run's layers predict responses.

    r: the raw held-out correlation. Under the default protocol each fold uses the layer that its own training
        rows chose, and `layer` is the one chosen most often.
    error: the scaled median absolute deviation over subjects, NaN for one subject.
    baseline_r: the same score from position and word rate alone. `gain` is r less this.
    oasm_r: where folds cut through contexts, the score from nothing but which rows are neighbours, else NaN.
    ratio: r over the ceiling, signed and never clipped. NaN with no ceiling.
    layers: a row for each layer: r, error, the share of folds that chose it, and `rdm` if asked for.
    units: a row for each unit: subject, unit, region, network, r, baseline_r, and ceiling where there is one.
    unit_layers: r of each unit (rows, as in `units`) from each layer (columns).
    experiments: r for each experiment (rows) and layer (columns).
    folds: a row for each fit: experiment, fold, rows to train and test, layer, alpha, r.
    controls: a row for each control run: its r, and this run's gain over it.
    overlap: the share of the test rows' words, bigrams and trigrams that also occur in training.
    """

    agent: str
    source: str
    protocol: Protocol
    method: str
    r: float
    error: float
    layer: str
    baseline_r: float
    oasm_r: float
    ceiling: Ceiling | None
    ratio: float
    layers: pd.DataFrame
    units: pd.DataFrame
    unit_layers: pd.DataFrame
    experiments: pd.DataFrame
    folds: pd.DataFrame
    controls: pd.DataFrame
    overlap: dict[str, float]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Score(r={self.r:.4f}, baseline_r={self.baseline_r:.4f}, protocol={self.protocol.name!r})"

    @property
    def gain(self) -> float:
        return self.r - self.baseline_r

    @property
    def skipped_units(self) -> int:
        """How many units were all missing or constant."""
        return int(self.units["r"].isna().sum())

    @property
    def subjects(self) -> pd.DataFrame:
        """The medians over each subject's units."""
        grouped = self.units.groupby("subject", sort=False)
        medians = grouped[self._measures].median()
        return medians.assign(units=grouped["r"].count()).reset_index()

    @property
    def regions(self) -> pd.DataFrame:
        """For each region, the median within subjects and then over them."""
        return self._by("region")

    @property
    def networks(self) -> pd.DataFrame:
        """The same for each network of regions."""
        return self._by("network")

    @property
    def _measures(self) -> list[str]:
        return [name for name in ("r", "baseline_r", "ceiling") if name in self.units]

    def _by(self, column: str) -> pd.DataFrame:
        grouped = self.units.groupby([column, "subject"], sort=False)
        each = grouped[self._measures].median()
        table = each.groupby(column, sort=False).median()
        spread = (each["r"] - table["r"]).abs().groupby(column, sort=False)
        table.insert(1, "error", (1.4826 * spread.median()).where(spread.count() > 1))
        return table.assign(units=self.units.groupby(column)["r"].count()).reset_index()

    def headline(self) -> pd.DataFrame:
        """The raw score, then what it should be set against: measure, value, remark."""
        spread = "" if math.isnan(self.error) else f"deviation over subjects {self.error:.4f}"
        rivals = [("position and rate", self.baseline_r), ("neighbours only (OASM)", self.oasm_r)]
        rivals += zip(self.controls["control"], self.controls["r"], strict=True)
        rows = [("r", self.r, spread)]
        rows += [(name, r, f"gain {self.r - r:+.4f}") for name, r in rivals if not math.isnan(r)]
        if ceiling := self.ceiling:
            interval = (
                "given"
                if math.isnan(ceiling.low)
                else f"95% interval {ceiling.low:.4f} to {ceiling.high:.4f}"
            )
            rows += [
                ("ceiling", ceiling.value, interval),
                ("r / ceiling", self.ratio, "above 1" * (self.ratio > 1)),
            ]
        return pd.DataFrame(rows, columns=["measure", "value", "remark"])

    def summary(self) -> dict[str, Any]:
        """The result as plain values and small tables, for `analysis.report.to_json`."""
        ceiling = self.ceiling or Ceiling(math.nan)
        regions = self.regions
        return {
            "r": self.r,
            "error": self.error,
            "baseline_r": self.baseline_r,
            "gain": self.gain,
            "oasm_r": self.oasm_r,
            "ceiling": ceiling.value,
            "ceiling_interval": [ceiling.low, ceiling.high],
            "ratio": self.ratio,
            "layer": self.layer,
            "protocol": self.protocol.name,
            "agent": self.agent,
            "responses": self.source,
            "method": self.method,
            "scored_units": len(self.units) - self.skipped_units,
            "skipped_units": self.skipped_units,
            "notes": self.notes,
            "layers": self.layers,
            "subjects": self.subjects,
            "regions": regions if len(regions) <= SHOWN_UNITS else None,
            "networks": self.networks if self.units["network"].nunique() > 1 else None,
            "controls": self.controls,
            "overlap": self.overlap,
            "folds": self.folds,
        }
