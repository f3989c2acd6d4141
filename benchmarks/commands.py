"""Whole commands, start-up included, on simulated input of one size and of ten times that."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import wordfreq
from harness import Context, timed

Steps = Iterator[tuple[str, str]]  # what is timed, and its command line


def choices(folder: Path, scale: int) -> Steps:
    rng, size = np.random.default_rng(0), 60_000 * scale
    stimulus = rng.integers(6, size=size)
    response = np.where(rng.random(size) < 0.7, stimulus % 3, rng.integers(3, size=size))
    trials = pd.DataFrame({"subject": np.arange(size) // 200, "context": np.arange(size) // 50})
    trials.assign(stimulus=stimulus, target=stimulus % 3, response=response).to_csv(
        folder / "t.csv", index=False
    )
    yield f"replay, {size // 200:,} subjects", "replay t.csv --agent q-learning --out run"
    yield "export", "export run run.csv"
    yield "analyze", "analyze run"
    yield (
        f"fit, {30 * scale} subjects",
        f"fit t.csv --agent q-learning --out fit --where subject<{30 * scale}",
    )


def pixels(folder: Path, scale: int) -> Steps:
    yield f"schedule, {5000 * scale:,} trials", f"schedule t.csv --subjects CAU --length {5000 * scale}"
    yield "replay to lenet:kernel=4", "replay t.csv --agent lenet:kernel=4 --out run"


def _text(words: int) -> pd.Series:
    """Words drawn by their frequency, in sentences of ten."""
    vocabulary = [word for word in wordfreq.top_n_list("en", 5000) if word.isalpha()]
    odds = np.array([wordfreq.word_frequency(word, "en") for word in vocabulary])
    text = pd.Series(np.random.default_rng(0).choice(vocabulary, words, p=odds / odds.sum()))
    return text.mask(text.index % 10 == 0, text.str.capitalize()) + np.where(text.index % 10 == 9, ".", "")


def reading(folder: Path, scale: int) -> Steps:
    text, readers = _text(1000 * scale), 85
    (folder / "story.txt").write_text(" ".join(text))
    times = pd.DataFrame({"position": text.index + 1, "word": text, "rt": 250 + 10 * text.str.len()})
    times = pd.concat(times.assign(subject=reader) for reader in range(readers))
    times["rt"] += np.random.default_rng(1).gamma(2, 40, len(times)).round()
    times.to_csv(folder / "times.csv", index=False)
    yield f"words, {len(times):,} times", "words story.txt --measures times.csv --out t.parquet"
    yield f"replay to lm, {readers} readers of {len(text):,} words", "replay t.parquet --agent lm --out run"
    yield "reading-times", "reading-times run --out report"


def recordings(folder: Path, scale: int) -> Steps:
    sentences = _text(4000 * scale).groupby(lambda row: row // 10).agg(" ".join).to_frame("stimulus")
    sentences.to_csv(folder / "t.csv", index=False)
    voxels = pd.DataFrame(np.random.default_rng(1).normal(size=(len(sentences), 1000))).add_prefix("voxel")
    voxels.join(sentences).to_csv(folder / "bold.csv", index=False)
    agent = "masked-lm:model=distilbert/distilroberta-base"
    yield (
        f"replay to masked-lm, {len(sentences):,} sentences",
        f"replay t.csv --agent {agent} --record all --out run",
    )
    yield "score, 7 layers and 1,000 voxels", "score run --responses bold.csv --out report"


def measure(steps: Callable[[Path, int], Steps], context: Context) -> str:
    lines = []
    for scale in (1, 10):
        (folder := context.scratch / str(scale)).mkdir()
        for name, line in steps(folder, scale):
            command = [sys.executable, "-m", "trialsim.cli", *line.split()]
            seconds, _ = timed(partial(subprocess.run, command, cwd=folder, capture_output=True, check=True))
            lines.append(f"{name}: {seconds:.1f} s")
    return f"\n{'':24}".join(lines)


ROWS = {
    f"commands-{steps.__name__}": partial(measure, steps) for steps in (choices, pixels, reading, recordings)
}
