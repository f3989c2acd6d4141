"""A trial table checked, hashed and stored by subject, in bounded memory."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..errors import InputError, listing
from .cells import Spelling, is_missing, parse, require_column
from .options import ROLES, TableOptions
from .roles import FILE, ROW, find_roles, refuse, to_trials
from .sources import BATCH, Source, batches, natural, source_name
from .survey import Agreement, Survey, check_onsets

GROUP = 8192  # trials in a row group of the spool
SUMMARIES = ("total", "totals", "sum", "mean", "average")


@dataclass(frozen=True)
class TrialTable:
    """A spooled table. Each subject's trials lie together, in the order of presentation."""

    path: Path
    source: str
    sha256: str  # of the trials, not of the file: a table saved another way has the same hash
    columns: tuple[str, ...]
    subjects: dict[str, range]  # positions in the spool
    labels: dict[str, dict[str, str]]  # target and response -> each value -> its first place
    sentences: bool  # most stimuli have several words
    plain_rewards: bool  # as far as the table says, subjects got 1 for the target and 0 otherwise
    notes: tuple[str, ...]

    def read(self, columns: Sequence[str], subject: str | None = None) -> Iterator[pa.Table]:
        """The trials of one subject, or of all, a few thousand at a time."""
        span = self.subjects[subject] if subject else range(next(reversed(self.subjects.values())).stop)
        for group in range(span.start // GROUP, (span.stop - 1) // GROUP + 1):
            trials = _row_group(self.path, self.sha256, group, tuple(dict.fromkeys(columns)))
            yield trials[max(0, span.start - group * GROUP) : span.stop - group * GROUP]


@lru_cache(maxsize=1)  # short subjects share a row group
def _row_group(path: Path, sha256: str, group: int, columns: tuple[str, ...]) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read_row_group(group, columns=columns, use_threads=False)


def spool_trials(source: Source, options: TableOptions, path: Path, taken: Sequence[str] = ()) -> TrialTable:
    """Read `source` once and write its trials to `path`. `taken` are column names that the log needs."""
    name, survey, agreement = source_name(source), Survey(options), Agreement()
    digest, last_timed = hashlib.sha256(), None
    with TemporaryDirectory(dir=path.parent) as scratch:
        shelf, subjects = _Shelf(Path(scratch)), []
        for text in _joined(_trial_batches(source, options, tuple(taken), survey)):
            subjects.append(survey.see(text))
            shelf.put(text)
        if not subjects:
            raise InputError(f"No row of {name} passes the filter {listing(options.where)}.")
        if survey.unreadable():
            for index in range(len(subjects)):
                survey.convert(shelf.get(index))
            raise InputError(f"{name} mixes decimal points and decimal commas in one column. Use one mark.")

        keys = [_sort_key(shelf, survey, column, name) for column in options.order_by]
        counts = sum(np.bincount(part, minlength=len(survey.subjects)) for part in subjects)
        last = next(reversed(survey.subjects))
        if len(counts) > 1 and counts[-1] == 1 and last.casefold() in SUMMARIES:
            raise InputError(f"{name} ends in a '{last}' row. Remove it, or add --where 'subject!={last}'.")
        order = _order(subjects, keys)
        schema = survey.convert(shelf.get(0)[:0]).schema
        digest.update(repr(schema.names).encode())
        with pq.ParquetWriter(path, schema, compression="zstd", write_statistics=False) as writer:
            for start in range(0, survey.trials, BATCH):
                wanted = np.arange(start, min(start + BATCH, survey.trials))
                trials = survey.convert(shelf.gather(wanted if order is None else order[wanted]))
                agreement.see(trials)
                if "onset" in trials.column_names:
                    last_timed = check_onsets(trials, last_timed)
                for column in trials.drop_columns([ROW, FILE]).columns:
                    digest.update(_content(column))
                writer.write_table(trials, row_group_size=GROUP)

    ends = np.cumsum(counts).tolist()
    real = survey.real_labels()
    return TrialTable(
        path=path,
        source=name,
        sha256=digest.hexdigest(),
        columns=tuple(schema.names[:-2]),
        subjects={
            subject: range(a, b) for subject, a, b in zip(survey.subjects, [0, *ends], ends, strict=False)
        },
        labels={role: _present(values, real) for role, values in survey.labels.items()},
        sentences=survey.phrases > survey.trials / 2,
        plain_rewards=not agreement.graded and "reward" not in agreement.disputed(),
        notes=(*survey.notes(), *agreement.notes()),
    )


def _content(column: pa.ChunkedArray) -> bytes:
    """A column as bytes that depend on its values alone."""
    if column.type != pa.string():
        return np.asarray(column).tobytes()
    cells = pa.ListArray.from_arrays([0, len(column)], column.fill_null("\x01").combine_chunks())
    return pc.binary_join(cells, "\x00")[0].as_buffer().to_pybytes()


def _present(values: dict[str, str], real: set[str]) -> dict[str, str]:
    gaps = is_missing(pa.array(list(values), pa.string())).to_pylist()
    return {
        value: at for (value, at), gap in zip(values.items(), gaps, strict=True) if value in real or not gap
    }


def _trial_batches(
    source: Source, options: TableOptions, taken: tuple[str, ...], survey: Survey
) -> Iterator[pa.Table]:
    folder = not isinstance(source, pd.DataFrame) and Path(source).is_dir()
    first: tuple[str, set[str]] | None = None
    for batch in batches(source):
        roles = set(find_roles(batch.cells.column_names, options, batch.file))
        first = first or (batch.file, roles)
        if odd := sorted((roles ^ first[1]) & set(ROLES)):
            raise InputError(
                f"Only one of {first[0]} and {batch.file} has a '{odd[0]}' column. Give it to both."
            )
        survey.named = folder or "subject" in roles
        if len(trials := to_trials(batch, options, folder, taken)):
            yield trials


def _joined(parts: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Small files joined into batches of a useful size."""
    held: list[pa.Table] = []
    for part in parts:
        held.append(part)
        if len(held) == 256 or sum(map(len, held)) >= BATCH / 2:
            yield pa.concat_tables(held, promote_options="default").combine_chunks()
            held = []
    if held:
        yield pa.concat_tables(held, promote_options="default").combine_chunks()


class _Shelf:
    """Batches set aside on disk, from which any trials can be picked."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.starts = [0]

    def put(self, text: pa.Table) -> None:
        with pa.ipc.new_file(str(self.folder / str(len(self.starts) - 1)), text.schema) as writer:
            writer.write_table(text)
        self.starts.append(self.starts[-1] + len(text))

    def get(self, index: int) -> pa.Table:
        with pa.memory_map(str(self.folder / str(index))) as file:
            return pa.ipc.open_file(file).read_all()

    def gather(self, positions: np.ndarray) -> pa.Table:
        homes = np.searchsorted(self.starts, positions, side="right") - 1
        parts = [
            self.get(home).take(positions[homes == home] - self.starts[home]) for home in np.unique(homes)
        ]
        joined = pa.concat_tables(parts, promote_options="default")
        return (
            joined.take(np.argsort(np.argsort(homes, kind="stable")))
            if (np.diff(homes) < 0).any()
            else joined
        )


def _order(subjects: list[np.ndarray], keys: list[np.ndarray]) -> np.ndarray | None:
    """The positions of the trials in their final order, or None if they already lie so."""
    codes = np.concatenate(subjects)
    if not keys and (codes[1:] >= codes[:-1]).all():
        return None
    return np.lexsort([*reversed(keys), codes])


def _sort_key(shelf: _Shelf, survey: Survey, column: str, source: str) -> np.ndarray:
    """A number for each trial: the column's own, or else the rank of its text, with 2 before 10."""
    roles = {name: role for role, name in survey.options.columns.items()}
    parts = []
    for index in range(len(shelf.starts) - 1):
        text = shelf.get(index)
        cells = text[require_column(text.column_names[:-2], roles.get(column, column), source)]
        problem = f"'{column}' is empty, so the row has no place in the order. Fill it in, or use --where."
        refuse(text, pc.equal(pc.utf8_trim_whitespace(cells.fill_null("")), ""), problem)
        parts.append(pc.dictionary_encode(cells.combine_chunks()))
    coded = pa.chunked_array(parts).unify_dictionaries().combine_chunks()
    values = coded.dictionary
    if mark := Spelling().see(values).decimal_mark(survey.proofs()):
        ranks = parse(values, mark, pa.float64()).to_numpy(zero_copy_only=False)
        if np.isnan(ranks).any():
            raise InputError(f"In {source}, '{column}' has missing values, so it cannot order the rows.")
    else:
        names = values.to_pylist()
        ranks = np.argsort(sorted(range(len(names)), key=lambda i: natural(names[i])))
    return ranks[np.asarray(coded.indices)]
