"""`score`: a run and neural responses in, a `Score` out."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...sim.log import RunLike, open_run
from ...stimuli import datasets
from ...stimuli.datasets import Responses
from ...stimuli.errors import InputError, suggest
from ...stimuli.progress import progress
from ...stimuli.tables import Source
from .aggregate import deviation, typical
from .alignment import align
from .ceiling import MIN_SUBJECTS, Ceiling, extrapolation, summarise
from .commentary import cautions, describe
from .fits import Fits
from .overlap import ngram_overlap
from .parts import Divider
from .protocols import Protocol, find_protocol
from .result import Score
from .samples import Samples, read_samples

Names = str | Sequence[str]


def score(
    run: RunLike,
    responses: Responses | Source,
    *,
    protocol: str | Protocol = "default",
    key: Names = (),
    units: Names = (),
    unit_table: Source | None = None,
    groups: str | None = None,
    layers: Names = (),
    pool: str = "last",
    ceiling: bool | float = True,
    rdm: bool = False,
    controls: Mapping[str, RunLike] | None = None,
) -> Score:
    """How well the layers that a run recorded predict held-out neural responses.

    responses: a table with a row for each trial and a numeric column for each unit, a BrainIO netCDF file, the
        name of a public data set, or `Responses`. A `subject` column gives each subject rows of their own. The
        values of an `experiment` column are fitted apart.
    protocol: "default", "paper", "brainscore-linear" or "brainscore-ridge".
    key: columns that align the rows, as NAME or TRIALS=RESPONSES. By default, all that the tables share.
    units: the units to score, where * stands for any text.
    unit_table: a table that gives each `unit` its `subject`, `region` or `network`.
    groups: the column whose values the folds hold out whole. By default, the context.
    layers: the layers to consider. By default, all that were recorded.
    pool: "last", "mean" or "sum" over the words in a scanner's sample.
    ceiling: whether to estimate one where three or more subjects share their rows, or a known value.
    rdm: also compare representational dissimilarity matrices.
    controls: {name: run} of other agents on the same trials, such as untrained ones, to score alike.
    """
    protocol, key, units, layers = find_protocol(protocol), _listed(key), _listed(units), _listed(layers)
    samples = read_samples(open_run(run))
    others = {name: open_run(other) for name, other in (controls or {}).items()}
    _check(samples, layers, pool, ceiling)
    for other in others.values():
        if any(other.manifest[name] != samples.run.manifest[name] for name in ("input_sha256", "scanner")):
            raise InputError(f"The control {other.path} replayed other trials than {samples.run.path} did.")
    responses = _read(responses, samples, units, [groups or "", *(name.split("=")[-1] for name in key)])
    if unit_table is not None:
        responses = responses.described(unit_table)
    alignment = align(samples, responses, key)
    divider = Divider(samples, alignment, protocol, groups)
    subjects = alignment.units["subject"].to_numpy()

    chosen = [layer for layer in samples.run.layers if not layers or layer in layers]
    fits = Fits(samples, divider.parts(same_states=True), subjects, protocol, chosen, pool)
    similarity = {"rdm": fits.rdm()} if rdm else {}
    fits.fit()
    r, unit_r = fits.overall(fits.chosen), fits.by_unit(fits.chosen)
    if math.isnan(r):
        raise InputError(
            f"No unit of {responses.source} varies within the test folds, so none can be scored."
        )
    limit = _ceiling(divider, subjects) if ceiling is True else Ceiling(float(ceiling)) if ceiling else None

    table = alignment.units.assign(r=unit_r, baseline_r=fits.by_unit(fits.baseline))
    if limit and limit.units is not None:
        table["ceiling"] = limit.units
    unit_layers = fits.by_unit(fits.layer_r)
    curve = {"layer": chosen, "r": fits.layer_curve(), "error": deviation(unit_layers, subjects)}
    folds = fits.fold_table()
    share = folds["layer"].value_counts(normalize=True).reindex(chosen, fill_value=0)
    rivals = {
        name: score(other, responses, protocol=protocol, key=key, groups=groups, pool=pool, ceiling=False).r
        for name, other in progress(others.items(), label="Controls", unit="runs")
    }
    result = Score(
        agent=samples.run.agent,
        source=responses.source,
        protocol=protocol,
        method=describe(divider, fits),
        r=r,
        error=float(deviation(unit_r, subjects)),
        layer=share.idxmax(),
        baseline_r=fits.overall(fits.baseline),
        oasm_r=fits.overall(fits.oasm) if protocol.shuffled else math.nan,
        ceiling=limit,
        ratio=_ratio(r, table, limit, per_unit=protocol.name == "paper" and responses.running_text),
        layers=pd.DataFrame(curve | {"chosen": share.to_numpy()} | similarity),
        units=table,
        unit_layers=pd.DataFrame(unit_layers.T, columns=chosen),
        experiments=fits.experiment_table(),
        folds=folds,
        controls=pd.DataFrame(
            [(name, other, r - other) for name, other in rivals.items()], columns=["control", "r", "gain"]
        ),
        overlap=_overlap(samples, fits),
        notes=(),
    )
    return replace(result, notes=(*alignment.notes, *divider.notes, *cautions(result, samples)))


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check(samples: Samples, layers: list[str], pool: str, ceiling: bool | float) -> None:
    run = samples.run
    for layer in layers:
        if layer not in run.layers:
            raise InputError(f"{run.path} did not record the layer '{layer}'. {suggest(layer, run.layers)}")
    if pool != "last" and not run.manifest["scanner"]:
        raise InputError(
            f"--pool joins the words of a scanner's sample, and {run.path} has no scanner. "
            f"To pool within each stimulus, replay with the agent's own pool={pool}."
        )
    if not isinstance(ceiling, bool) and not 0 < ceiling <= 1:
        raise InputError(f"A ceiling is a correlation above 0 and at most 1, not {ceiling}.")


def _read(source: Responses | Source, samples: Samples, units: list[str], labels: list[str]) -> Responses:
    if (
        isinstance(source, str | os.PathLike)
        and not Path(source).is_file()
        and str(source).casefold() in datasets.NEURAL
    ):
        source = datasets.load_neural(str(source)).responses
    if isinstance(source, Responses):
        return source.select(units) if units else source
    shared = [*samples.columns, *samples.mapping.values()]
    return datasets.read_responses(source, units, [*labels, *samples.run.manifest["outputs"]], shared)


def _ceiling(divider: Divider, subjects: np.ndarray) -> Ceiling | None:
    if len(set(subjects)) == 1:
        return None
    parts = divider.parts(same_states=False)
    fits = [
        (part.units, extrapolation(part.values, subjects[part.units], part.layout, divider.protocol))
        for part in parts
        if len(set(subjects[part.units])) >= MIN_SUBJECTS
    ]
    if len(fits) < len(parts):
        lack = "The ceiling leaves some out" if fits else "No ceiling"
        divider.notes[f"{lack}: it needs {MIN_SUBJECTS} or more subjects who saw the same contexts."] = None
    return summarise(fits, subjects, divider.protocol) if fits else None


def _ratio(r: float, units: pd.DataFrame, ceiling: Ceiling | None, per_unit: bool) -> float:
    if per_unit and "ceiling" in units:
        ratios = units["r"] / units["ceiling"].where(units["ceiling"] > 0)
        return float(typical(ratios.to_numpy(), units["subject"]))
    return r / ceiling.value if ceiling and ceiling.value > 0 else math.nan


def _overlap(samples: Samples, fits: Fits) -> dict[str, float]:
    if "stimulus" not in samples.columns:
        return {}
    part = max(fits.parts, key=lambda part: len(part.samples))
    stimuli = samples.columns["stimulus"].to_numpy()[part.samples]
    return ngram_overlap(stimuli, part.layout, fits.protocol.split(part.layout))
