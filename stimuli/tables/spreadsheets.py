"""Writing tables that a spreadsheet will open without running anything in them."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# Marks already in front count too, so that taking one off always gives the text back.
FORMULA = r"^'*\s*[=+\-@]"
HARMLESS = r"^'*\s*([=+\-@]|-+|[+-](\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?)\s*$"


def escaped(text: pa.Array) -> pa.Array:
    """A ' before each text that would run as a formula. Numbers and lone signs are left alone."""
    text = text.cast(pa.string())
    runs = pc.and_not(pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, HARMLESS))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)


def write_csv(tables: Iterable[pa.Table], sink: Any) -> None:
    for number, table in enumerate(tables):
        columns = [escaped(c) if c.type in (pa.string(), pa.large_string()) else c for c in table.columns]
        names = escaped(pa.array(table.column_names, pa.string())).to_pylist()
        pyarrow.csv.write_csv(
            pa.table(columns, names), sink, pyarrow.csv.WriteOptions(include_header=not number)
        )


def csv_bytes(frame: pd.DataFrame) -> bytes:
    columns = [
        pa.array(cells if pd.api.types.is_numeric_dtype(cells) else cells.astype("str"), from_pandas=True)
        for _, cells in frame.items()
    ]
    write_csv([pa.table(columns, list(map(str, frame.columns)))], sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()
