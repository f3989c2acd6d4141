"""Every layer fitted to every part of the responses, and the protocol's way of reducing that to a number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...stimuli.errors import InputError
from ...stimuli.progress import progress
from .aggregate import mean_over_parts, nan_mean, nan_median, typical
from .baselines import oasm, position_and_rate
from .parts import Part
from .protocols import Protocol
from .rdm import MIN_UNITS, ranked_rdm
from .regression import CrossValidation
from .ridge import Fit
from .samples import Samples

MAX_RANK = 16_384  # the lesser of rows and features, whose square is decomposed

PerPart = Sequence[np.ndarray]  # for each part, r of shape (..., folds, units)


class Fits:
    """After `fit`, these hold r for each part: `layer_r` (layers, folds, units), and `chosen`, `baseline` and,
    under shuffled folds, `oasm` (folds, units)."""

    def __init__(
        self,
        samples: Samples,
        parts: list[Part],
        subjects: np.ndarray,
        protocol: Protocol,
        layers: list[str],
        pool: str,
    ) -> None:
        self.samples, self.parts, self.subjects = samples, parts, subjects
        self.protocol, self.layers, self.pool = protocol, layers, pool
        self.folds = [protocol.split(part.layout) for part in parts]  # any refusal comes before the work
        self.baseline: list[np.ndarray] = []
        self.oasm: list[np.ndarray] = []

    def fit(self) -> None:
        with progress(total=len(self.parts) * len(self.layers), label="Scoring", unit="layers") as bar:
            self._fits = [self._fit_part(part, bar) for part in self.parts]
        self.layer_r = [fit.r for fit in self._fits]
        if self.protocol.layer == "inner":
            self._choices = [np.argmin(fit.inner_error, axis=0) for fit in self._fits]
        else:
            best = (
                np.argmax(np.nan_to_num(self.layer_curve(), nan=-1)) if self.protocol.layer == "test" else -1
            )
            self._choices = [np.full(len(folds), best) for folds in self.folds]
        self.chosen = [
            r[choice, np.arange(len(choice))] for r, choice in zip(self.layer_r, self._choices, strict=True)
        ]

    def by_unit(self, r: PerPart) -> np.ndarray:
        """(..., all units): the mean over folds, then over experiments."""
        means = [nan_mean(part, axis=-2) for part in r]
        return mean_over_parts([part.units for part in self.parts], means, len(self.subjects))

    def overall(self, r: PerPart) -> float:
        return float(self._reduce(r))

    def layer_curve(self) -> np.ndarray:
        return self._reduce(self.layer_r)

    def experiment_table(self) -> pd.DataFrame:
        """r for each experiment (rows) and layer (columns)."""
        curves = {
            name: self._reduce(
                [
                    np.where(part.experiment == name, r, np.nan)
                    for part, r in zip(self.parts, self.layer_r, strict=True)
                ]
            )
            for name in dict.fromkeys(part.experiment for part in self.parts)
        }
        return pd.DataFrame.from_dict(curves, orient="index", columns=self.layers).rename_axis("experiment")

    def fold_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "part": number + 1,
                "experiment": part.experiment,
                "fold": nth + 1,
                "train": len(fold.train),
                "test": len(fold.test),
                "layer": self.layers[layer := self._choices[number][nth]],
                "alpha": np.asarray(self._fits[number].alpha)[layer, nth],
                "r": float(nan_median(self.chosen[number][nth])),
            }
            for number, part in enumerate(self.parts)
            for nth, fold in enumerate(self.folds[number])
        )

    def rdm(self) -> np.ndarray:
        """For each layer, the similarity of its RDM to each subject's on the test rows of each fold.

        The mean over folds and experiments, then the median over subjects.
        """
        found: dict[str, list[np.ndarray]] = {}
        for part, folds in zip(self.parts, self.folds, strict=True):
            owners = pd.Series(self.subjects[part.units])
            members = {
                name: at for name, at in owners.groupby(owners).indices.items() if len(at) >= MIN_UNITS
            }
            for fold in folds if members else ():
                brains = np.array([ranked_rdm(part.values[np.ix_(fold.test, at)]) for at in members.values()])
                layers = (
                    self.samples.activations(layer, part.samples[fold.test], self.pool)
                    for layer in self.layers
                )
                similarity = np.array([brains @ ranked_rdm(features) for features in layers])
                for name, values in zip(members, similarity.T, strict=True):
                    found.setdefault(name, []).append(values)
        if not found:
            raise InputError(
                f"An RDM compares patterns across units, so a subject needs {MIN_UNITS} or more units."
            )
        return nan_median([nan_mean(values, axis=0) for values in found.values()], axis=0)

    def _reduce(self, r: PerPart) -> np.ndarray:
        if self.protocol.pooled:
            return nan_mean([nan_mean(nan_median(part)) for part in r], axis=0)
        return typical(self.by_unit(r), self.subjects)

    def _fit_part(self, part: Part, bar: Any) -> Fit:
        validation, fits = CrossValidation(part.values, part.layout, self.protocol), []
        for layer in self.layers:
            features = self.samples.activations(layer, part.samples, self.pool)
            if min(features.shape) > MAX_RANK:
                raise InputError(
                    f"The layer '{layer}' has {features.shape[1]:,} features for {len(features):,} rows. "
                    f"One of the two must be at most {MAX_RANK:,}."
                )
            fits.append(validation.fit(features))
            bar.update()
        facts = self.samples.facts.iloc[part.samples]
        rate = position_and_rate(*(facts[name].to_numpy() for name in ("position", "words", "letters")))
        self.baseline.append(validation.fit(rate).r)
        if self.protocol.shuffled:
            self.oasm.append(oasm(part.layout, validation.targets))
        return Fit(*map(np.array, zip(*fits, strict=True)))
