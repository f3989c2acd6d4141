"""Report sections with the counterparts of Figures 2 to 6 and S10 of Schrimpf et al. (2021)."""

import pandas as pd

from ..report import Note, Plot, Section, Table
from .comparison import ModelComparison
from .plots import bars, depths, intervals, scatters
from .scores import BEHAVIOUR, BRAIN, TASK
from .statistics import FEWEST_MODELS

Blocks = list[str | Note | Plot | Table]
MOST_PANELS, MOST_BAR_PANELS = 12, 5
BARS = "Lines are the table's errors, and black ticks the scores without training, where there are any."
METHODS = (
    "Methods. Correlations are Pearson's, over the trained models that have both scores, with intervals by "
    "Fisher's z. They treat models as independent, which the members of a family are not, and p is not "
    "corrected for the number of tests. paper_error is the paper's error bar: the standard deviation of r over "
    "1,000 subsets of 90% of the models, which is about a third of the standard error. Lower perplexity is "
    "better, so a negative r with perplexity means that better prediction goes with a better score. "
    "r is with perplexity itself, even where its axis is logarithmic."
)


def sections(comparison: ModelComparison) -> list[Section]:
    """A section for each analysis. One that the scores do not allow says what it needs."""
    scores = comparison.scores
    brain, behaviour = scores.columns(BRAIN), scores.columns(BEHAVIOUR)
    headline = list(scores.overall.values())

    def pairs(analysis: str) -> pd.DataFrame:
        return comparison.correlations[comparison.correlations.analysis == analysis]

    def scatter(rows: pd.DataFrame, caption: str) -> Blocks:
        return [Plot(scatters(scores, rows.head(MOST_PANELS)), caption)] if len(rows) else []

    def bar(names: list[str], caption: str) -> Blocks:
        return [Plot(bars(scores, names[:MOST_BAR_PANELS]), f"{caption} {BARS}")] if names else []

    def ranges(rows: pd.DataFrame, caption: str, steps: pd.DataFrame | None = None) -> Blocks:
        return [Plot(intervals(rows, steps), caption)] if len(rows) else []

    def table(frame: pd.DataFrame, caption: str) -> Blocks:
        return [Table(frame, caption)] if len(frame) else []

    words, tasks, agreement, features = map(pairs, ("next-word", "tasks", "data sets", "architecture"))
    overall_tasks = tasks[tasks.x == scores.overall.get(TASK)]
    each_task = pd.concat([words, tasks]).loc[lambda rows: rows.y.isin(headline)]
    summary = pd.concat([words, pairs("behaviour")]).loc[
        lambda rows: rows.x.isin(headline) & rows.y.isin(headline)
    ]
    layered = list(scores.layers.benchmark.unique()[:3])
    curves: Blocks = (
        [Plot(depths(scores, layered), "Scores by layer, a line for each model.")] if layered else []
    )
    contents = {
        ("Brain scores (the paper's Figure 2)", "brain scores"): (
            bar(brain, "Brain scores by model.") + curves + scatter(agreement, "Agreement between data sets.")
        ),
        ("Next-word prediction (the paper's Figure 3a)", "brain scores and perplexities"): (
            scatter(words[words.y.isin(brain)], "Brain scores against perplexity.")
        ),
        (
            "Other tasks (the paper's Figures 3b, 3c, S5 and S7)",
            "task scores, and brain or behaviour scores",
        ): (
            scatter(overall_tasks, "Scores against the other tasks.")
            + ranges(
                each_task if len(tasks) else tasks, "Each task's r. Perplexity's is negative if it helps."
            )
            + table(
                comparison.contrasts,
                "Does next-word prediction (minus perplexity) matter more than the other tasks? p is Williams's "
                "test, and the interval resamples models. paper_p is the paper's t-test over subsets, which calls "
                "almost any difference significant.",
            )
        ),
        ("Behaviour (the paper's Figures 4 and S6)", "behaviour scores"): (
            bar(behaviour, "Behaviour scores by model.")
            + scatter(pairs("behaviour"), "Behaviour against brain scores.")
            + scatter(words[words.y.isin(behaviour)], "Behaviour against perplexity.")
        ),
        ("Trained and untrained (the paper's Figures 5 and S8)", "scores with and without training"): (
            scatter(pairs("training"), "Each model with and without training. The dashed line is equality.")
            + table(comparison.training, "Mean scores, over the models that have both.")
        ),
        ("Summary (the paper's Figure 6)", "two of brain, behaviour and next-word scores"): (
            scatter(summary, "The relations between prediction, brain and behaviour.")
        ),
        ("Architecture (the paper's Figure S10)", "features, and brain or behaviour scores"): (
            ranges(features, "Features against scores.", comparison.stepwise)
            + table(comparison.stepwise, "Forward selection. It is exploratory: p ignores the selection.")
        ),
    }
    ranking: Blocks = [*map(Note, comparison.notes), Table(comparison.ranking, "Trained models, best first.")]
    closing = table(comparison.correlations, "Every correlation over models.") + [METHODS]
    parts = [
        Section(title, blocks or [f"Not shown: this needs {needs}, for {FEWEST_MODELS} models or more."])
        for (title, needs), blocks in contents.items()
    ]
    return [Section("Ranking", ranking), *parts, Section("All correlations", closing)]
