"""Options that several commands share, and the way that results are printed."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..stimuli.errors import InputError

RunArgument = Annotated[Path, Argument(metavar="RUN", help="A folder that `replay` wrote.")]
TrialsArgument = Annotated[Path, Argument(metavar="TRIALS", help="A trial table, or a folder of them.")]
Seed = Annotated[int, Option(min=0, help="Seed for everything random.")]
Jobs = Annotated[int | None, Option(min=1, help="Processes to work in.", show_default="one a core")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")]
Device = Annotated[str, Option(help="Where torch models run: cpu, cuda, cuda:1, mps.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def listed(*texts: str | None) -> list[str]:
    """The items of options that take comma-separated lists."""
    return [item.strip() for text in texts if text for item in text.split(",")]


def pairs(option: str, texts: list[str] | None, form: str) -> dict[str, str]:
    found = {}
    for text in texts or []:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals or key in found:
            raise InputError(f"Cannot read {option} {text}. Write {form}, once for each.")
        found[key] = value
    return found


def _table_options(
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help="Give a column a role.")] = None,
    order_by: Annotated[str | None, Option(metavar="COLS", help="Columns that order the trials.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Keep rows that pass: block=test, word!=, rt>=100.")
    ] = None,
    recode: Annotated[
        list[str] | None, Option(metavar="[COL:]OLD=NEW,...", help="Rename values (of target and response).")
    ] = None,
    missed: Annotated[str | None, Option(metavar="A,B", help="Responses that mean none was given.")] = None,
    choices: Annotated[str | None, Option(metavar="A,B", help="All possible responses.")] = None,
    rt_unit: Annotated[str | None, Option(metavar="ms|s", help="The unit of the rt column.")] = None,
    error_timeout: Annotated[float | None, Option(metavar="SECONDS", help="Time-out after an error.")] = None,
) -> Any:
    from ..stimuli import TableOptions

    codes: dict[str, dict[str, str]] = {}
    for text in recode or []:
        name, _, rest = text.partition(":") if ":" in text.partition("=")[0] else ("responses", "", text)
        codes.setdefault(name, {}).update(pairs("--recode", listed(rest), "OLD=NEW or COLUMN:OLD=NEW"))
    columns = pairs("--column", column, "ROLE=NAME")
    return TableOptions(
        columns, listed(order_by), where or (), codes, listed(missed), rt_unit, listed(choices), error_timeout
    )


def with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the options for reading a trial table, and pass them to the command as `table`."""
    added = inspect.signature(_table_options).parameters

    @functools.wraps(command)
    def wrapped(**given: Any) -> None:
        table = _table_options(**{name: given.pop(name) for name in added})
        command(**given, table=table)

    offered: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        offered += added.values() if name == "table" else [parameter]
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in offered]
    wrapped.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    wrapped.__annotations__ = {parameter.name: parameter.annotation for parameter in keywords}
    return wrapped


def show(frame: Any) -> None:
    """Print a DataFrame."""
    print(frame.to_string(index=False, float_format=lambda number: f"{number:.6g}", na_rep="-"))
