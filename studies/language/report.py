"""The language study's report."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...analysis import models
from ...analysis.models.scores import BEHAVIOUR, BRAIN, NEXT_WORD, TASK
from ...analysis.report import COLORS, Note, Plot, Section, Table, new_figure, write_report
from .benchmarks import OWN_PERPLEXITY
from .results import CONTROL, LanguageStudy

HUMAN = (BRAIN, BEHAVIOUR)
_PANELS = 3  # in a row
_CURVES = len(COLORS)  # the best models, so that each has a colour of its own


def write_study_report(study: LanguageStudy) -> Path:
    sections = [_overview(study), *_layers(study), *_reading(study), *models.sections(study.comparison)]
    names = ("design", "scores", "layers", "surprisal", "models", "left_out", "notes")
    results = {name: getattr(study, name) for name in names} | {"comparison": study.comparison.to_json()}
    title = "Language models against brains, reading times and tasks"
    return write_report(study.folder, title, [*sections, _methods(study)], results)


def _overview(study: LanguageStudy) -> Section:
    blocks: list[Any] = []
    if len(study.left_out):
        blocks.append(
            Note("Some models or data are left out. The last section names them, with the reasons.")
        )
    if len(human := study.table(HUMAN)):
        caption = (
            "Raw held-out correlation with each data set. Filled: trained. Hollow: the same architecture "
            "untrained, a mark for each seed. Grey: controls. The dashed line is position and length alone."
        )
        blocks += [
            Plot(plot_scores(study), caption),
            Table(human, "Raw r of the trained models and controls."),
        ]
    if len(tasks := study.table((NEXT_WORD, OWN_PERPLEXITY, TASK))):
        guesses = study.scores.groupby("benchmark")["baseline"].first()
        tasks.loc["no features"] = guesses.reindex(tasks.columns)
        caption = (
            "Tasks. wikitext2 is the perplexity of a linear readout and perplexity is the model's own, per word: "
            "lower is better. The others are GLUE's metrics. The last section states any subsets."
        )
        blocks.append(Table(tasks, caption))
    return Section("Scores", blocks)


def _panels(count: int, height: float) -> tuple[Figure, list[Any]]:
    rows, columns = -(-count // _PANELS), min(count, _PANELS)
    figure, grid = new_figure(rows, columns, (2.5 + 2.4 * columns, rows * height), squeeze=False)
    for spare in grid.flat[count:]:
        spare.remove()
    return figure, list(grid.flat[:count])


def plot_scores(study: LanguageStudy) -> Figure:
    """A panel for each brain or behaviour data set, with a row for each model."""
    table = study.table(HUMAN)
    place = {model: row for row, model in enumerate(table.index)}
    families = sorted(set(study.scores["family"]) - {CONTROL})
    colors = {family: COLORS[n % (len(COLORS) - 1)] for n, family in enumerate(families)} | {
        CONTROL: COLORS[-1]
    }
    figure, panels = _panels(len(table.columns), 1.5 + 0.24 * len(table))
    for number, (axes, benchmark) in enumerate(zip(panels, table.columns, strict=True)):
        scores = study.scores[(study.scores["benchmark"] == benchmark) & study.scores["model"].isin(place)]
        for (family, trained), rows in scores.groupby(["family", "trained"], sort=False):
            filled = trained or family == CONTROL
            style = {"edgecolors": colors[family], "facecolors": colors[family] if filled else "none"}
            label = family if filled and not number else None
            axes.scatter(rows["score"], rows["model"].map(place), label=label, zorder=3, **style)
        if np.isfinite(baseline := scores["baseline"].median()):
            axes.axvline(baseline, color=COLORS[-1], linestyle="--", linewidth=1)
        axes.set_yticks(range(len(table)), table.index if number % _PANELS == 0 else [""] * len(table))
        axes.set(
            title=f"{benchmark} ({scores['kind'].iloc[0]})",
            xlabel="held-out r",
            ylim=(len(table) - 0.4, -0.6),
        )
        axes.grid(axis="y", color="0.93")
        axes.locator_params("x", nbins=4)
    figure.legend(loc="outside lower center", ncols=_PANELS * 2, frameon=False, fontsize=9)
    return figure


def _layers(study: LanguageStudy) -> list[Section]:
    curves = study.layers[study.layers["trained"].astype(bool)]
    deep = set(curves["model"][curves["depth"] > 0])
    best = [model for model in study.comparison.ranking["model"] if model in deep][:_CURVES]
    if not best:
        return []
    benchmarks = curves["benchmark"].unique()
    figure, panels = _panels(len(benchmarks), 3.2)
    for axes, benchmark in zip(panels, benchmarks, strict=True):
        for model, color in zip(best, COLORS, strict=False):
            curve = curves[(curves["model"] == model) & (curves["benchmark"] == benchmark)]
            axes.plot(
                curve["depth"], curve["r"], ".-", color=color, label=model if axes is panels[0] else None
            )
        axes.set(title=benchmark, xlabel="depth (0 = embedding, 1 = last)", ylabel="held-out r")
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    caption = "Each layer's score, for the best trained models (the counterpart of the paper's Figure 2c)."
    return [Section("Layers", [Plot(figure, caption)])]


def _reading(study: LanguageStudy) -> list[Section]:
    if study.surprisal.empty:
        return []
    caption = (
        "The current word's surprisal in ms per bit, and the held-out gain in log-likelihood over length, "
        "frequency and position, in nats for each time. Low and high bound 95% intervals."
    )
    return [Section("Surprisal and reading times", [Table(study.surprisal, caption)])]


def _methods(study: LanguageStudy) -> Section:
    design = study.design
    text = (
        "Each model read each data set's stimuli in order, seeing only the text so far, and all its layers were "
        f"recorded. Scores follow the {design.protocol} protocol, and models are compared on raw r. Each "
        f"architecture was also scored untrained, with {design.untrained} seed(s). Tasks use a linear readout of "
        "the frozen last layer. The controls are left out of the ranking and the correlations."
    )
    blocks: list[Any] = [text]
    if len(study.left_out):
        blocks.append(Table(study.left_out, "Left out."))
    blocks += [
        Table(study.notes, "How each benchmark was scored, and cautions."),
        Table(study.models, "The models, with features read from their configurations."),
        Table(study.scores.dropna(axis=1, how="all"), "Every score."),
    ]
    return Section("Methods, and what was left out", blocks)
