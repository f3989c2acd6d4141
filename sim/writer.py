"""Events in memory to sealed parts of the log."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..stimuli.errors import InputError
from .events import FEEDBACK, RESPONSE, Events
from .log.format import EVENTS, SAMPLE_SCHEMA, block_path, event_schema, write_arrays, write_part
from .rows import SECOND


def write_events(run: Path, subject: str, events: Events, measures: Sequence[str]) -> None:
    """Store a stretch of trials under the name `events.block`."""
    if events.layers:
        write_layers(run, events.block, events.layers)
    if events.samples:
        samples: dict[str, Any] = dict(
            zip(SAMPLE_SCHEMA.names[1:], zip(*events.samples, strict=True), strict=True)
        )
        samples |= {
            "subject": pa.repeat(subject, len(events.samples)),
            "time": np.divide(samples["time"], SECOND),
        }
        write_part(run / "recordings" / f"{events.block}.parquet", pa.table(samples, SAMPLE_SCHEMA))
    write_part(run / "events" / f"{events.block}.parquet", event_table(subject, events, measures))


def write_layers(run: Path, block: str, layers: Sequence[dict[str, np.ndarray]]) -> None:
    for name in layers[0]:
        if len({len(trial[name]) for trial in layers}) > 1:
            raise InputError(f"The layer '{name}' changes its width from trial to trial.")
    write_arrays(
        block_path(run, block), {name: np.stack([one[name] for one in layers]) for name in layers[0]}
    )


def event_table(subject: str, events: Events, measures: Sequence[str]) -> pa.Table:
    flat = np.fromiter(chain.from_iterable(events.timeline), np.int64, 3 * len(events.timeline))
    times, kinds, nths = flat.reshape(-1, 3).T

    def on(kind: int, values: Any, value_type: pa.DataType) -> pa.Array:
        """Values for the events of one kind, and null for the others."""
        return pa.array(values, value_type).take(pa.array(np.cumsum(kinds == kind) - 1, mask=kinds != kind))

    choices, correct, likelihoods, measured = zip(*events.outcomes, strict=True)
    with np.errstate(divide="ignore"):
        logs = np.log(np.array(likelihoods, float))
    columns = {
        "subject": pa.repeat(subject, len(times)),
        "nth_trial": nths,
        "event": pa.array(EVENTS).take(kinds),
        "time": times / SECOND,
        "agent_response": on(RESPONSE, choices, pa.string()),
        "agent_correct": on(RESPONSE, correct, pa.bool_()).cast(pa.int8()),
        "agent_reward": on(FEEDBACK, events.rewards, pa.float64()),
        "log_likelihood": on(RESPONSE, pa.array(logs, from_pandas=True), pa.float64()),
    }
    for name in measures:
        values = np.array([one.get(name) if one else None for one in measured], float)
        columns[name] = on(RESPONSE, pa.array(values, from_pandas=True), pa.float64())
    return pa.table(columns, event_schema(measures))
