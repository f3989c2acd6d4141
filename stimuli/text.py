"""Trial tables from running text, with measures joined to its words by position.

The words always come from the text and never from the measures' rows, so a model reads the whole text in
order, however the measures were sorted or filtered.
"""

import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from .errors import InputError, listing, suggest
from .sentences import sentence_starts
from .tables.cells import find_column, match_column, numbers, typed
from .tables.sources import Source, natural, read_table

ROLES = ("context", "text", "position", "word", "subject", "rt")
UNITS = ("word", "sentence")
SPLITS = {"file": r"\Z", "paragraph": r"\n\s*\n", "line": r"\n"}
MAX_TEXT_BYTES = 200 * 2**20
Texts = Source | Mapping[str, str]


def text_trials(
    texts: Texts,
    unit: str = "word",
    *,
    split: str = "file",
    separator: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row for each word, region or sentence: context, position (from 1) and stimulus.

    texts: {context: text}; a .txt file, or a folder of them; or a table with a `context` column and
        either a `text` column, or `word` and `position` columns.
    split: what makes one context of a .txt file: the "file", a "paragraph" or a "line".
    separator: the mark between regions, such as "|". If unset, the text is split at white space.
    columns: role -> the table's name for it. "item,condition" makes one context of two columns.
    """
    if unit not in UNITS:
        raise InputError(f"'{unit}' is not a unit of presentation. {suggest(unit, UNITS)}")
    if isinstance(texts, Mapping):
        parts = {str(name): _parts(text, separator) for name, text in texts.items()}
    elif _is_plain(texts):
        parts = {name: _parts(text, separator) for name, text in _plain_texts(Path(texts), split).items()}
    else:
        parts = _table_parts(read_table(texts), columns or {}, separator)
    if unit == "sentence":
        parts = {name: _sentences(words) for name, words in parts.items()}
    rows = [(name, n, part) for name, text in parts.items() for n, part in enumerate(text, 1)]
    if not rows:
        raise InputError("The text has no words.")
    return pd.DataFrame(rows, columns=["context", "position", "stimulus"])


def word_trials(
    texts: Texts,
    measures: Source | None = None,
    unit: str = "word",
    *,
    columns: Mapping[str, str] | None = None,
    text_columns: Mapping[str, str] | None = None,
    first_position: int | None = None,
    split: str = "file",
    separator: str | None = None,
) -> pd.DataFrame:
    """`text_trials`, with a table of measures joined on context and position.

    Each subject gets every word of each context in which they have a row; what they lack is missing.

    measures: rows in any order, with `position` and, optionally, `context`, `subject`, `word` and `rt`.
        Other columns are carried. If unset, a table of texts that has a `position` is its own measures.
    columns: role -> name, for both tables. `text_columns` overrides it for the table of texts.
    first_position: the position that the measures give to a context's first word. If unset, 0 or 1,
        whichever the data prove.
    """
    columns, text_columns = dict(columns or {}), dict(text_columns or {})
    if not isinstance(texts, Mapping) and not _is_plain(texts):
        texts = read_table(texts)
        if measures is None and _roles(texts, columns).get("position"):
            measures = texts
        present = {str(name).casefold() for name in texts.columns}
        shared = {role: name for role, name in columns.items() if {*name.casefold().split(",")} <= present}
        text_columns = (columns if measures is None or measures is texts else shared) | text_columns
    words = text_trials(texts, unit, split=split, separator=separator, columns=text_columns)
    if measures is None:
        return words.assign(subject="1")[["subject", *words.columns]]
    return _joined(words, read_table(measures), columns, first_position)


def _is_plain(source: Source) -> bool:
    if not isinstance(source, str | os.PathLike):
        return False
    return Path(source).suffix.lower() == ".txt" or any(Path(source).glob("*.txt"))


def _plain_texts(path: Path, split: str) -> dict[str, str]:
    if split not in SPLITS:
        raise InputError(f"A text cannot be split by '{split}'. {suggest(split, SPLITS)}")
    files = sorted(path.glob("*.txt"), key=lambda file: natural(file.stem)) if path.is_dir() else [path]
    texts = {}
    for file in files:
        if not file.is_file():
            raise InputError(f"There is no file {file}. Check the name and the working folder.")
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{file} is over the limit of {MAX_TEXT_BYTES // 2**20} MB. Split it.")
        try:
            content = file.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
        prefix = f"{file.stem}/" if path.is_dir() else ""
        for n, piece in enumerate(filter(str.strip, re.split(SPLITS[split], content)), 1):
            texts[file.stem if split == "file" else f"{prefix}{n}"] = piece
    return texts


def _parts(text: str, separator: str | None) -> list[str]:
    return [" ".join(part.split()) for part in text.split(separator) if part.strip()]


def _sentences(words: list[str]) -> list[str]:
    edges = [*np.flatnonzero(sentence_starts(words)), len(words)]
    return [" ".join(words[start:end]) for start, end in pairwise(edges)]


def _roles(table: pd.DataFrame, columns: Mapping[str, str]) -> dict[str, list[str]]:
    """Role -> the table's columns for it. A mapped column loses the role that its name would give it."""
    for role in columns:
        if role not in (*ROLES, "stimulus"):
            raise InputError(f"'{role}' is not a role in a table of words. {suggest(role, ROLES)}")
    roles = {
        role: [find_column(table, part) for part in ([name] if name in table else name.split(","))]
        for role, name in columns.items()
    }
    free = [name for name in table.columns if not any(name in names for names in roles.values())]
    if "stimulus" in roles:
        roles["word"] = roles.pop("stimulus")
    for role, name in [*zip(ROLES, ROLES, strict=True), ("word", "stimulus")]:
        if role not in roles and (found := match_column(free, name, table.attrs["source"])):
            roles[role] = [found]
    return roles


def _refuse(table: pd.DataFrame, faulty: np.ndarray | pd.Series, problem: str) -> None:
    if faulty.any():
        raise InputError(f"{table.attrs['source']}, row {table.index[np.argmax(faulty)]}: {problem}")


def _labels(table: pd.DataFrame, names: list[str]) -> pd.Series:
    """One label from one or more columns. 1.0 is 1, since integers with gaps get saved so."""
    parts = [table[name].astype("str").str.strip().str.replace(r"[.,]0$", "", regex=True) for name in names]
    for name, part in zip(names, parts, strict=True):
        _refuse(table, part.isna() | (part == ""), f"'{name}' is empty. Fill it in, or remove the row.")
    return parts[0].str.cat(parts[1:], sep="/") if parts[1:] else parts[0]


def _keys(table: pd.DataFrame, roles: dict[str, list[str]], only_context: str = "1") -> pd.DataFrame:
    """The table's roles under their own names, with positions as integers."""
    keys = pd.DataFrame({"subject": "1", "context": only_context}, index=table.index)
    for role in {"subject", "context"} & set(roles):
        keys[role] = _labels(table, roles[role])
    for role in {"text", "word"} & set(roles):
        keys[role] = table[roles[role][0]].astype("str").fillna("").str.strip()
    if "position" in roles:
        position = numbers(table, roles["position"][0])
        _refuse(table, ~(np.abs(position) < 1e9) | (position % 1 != 0), "the position is not a whole number.")
        keys["position"] = position.astype(int)
    keys.attrs = table.attrs
    return keys


def _refuse_pair(keys: pd.DataFrame, by: list[str], problem: str) -> None:
    """Raise for the first two rows that agree in the columns `by`."""
    if (again := keys.duplicated(by)).any():
        key = keys[by].iloc[again.argmax()]
        rows = keys.index[(keys[by] == key).all(axis=1)]
        place = ", ".join(f"{role} {value}" for role, value in key.items())
        raise InputError(f"{keys.attrs['source']}, rows {rows[0]} and {rows[1]} ({place}): {problem}")


def _table_parts(
    table: pd.DataFrame, columns: Mapping[str, str], separator: str | None
) -> dict[str, list[str]]:
    keys = _keys(table, _roles(table, columns))
    versions = "If these are versions of one item, give two columns: --column context=ITEM,CONDITION."
    if "text" in keys and "position" not in keys:
        _refuse(keys, keys.text == "", "the text is empty. Fill it in, or remove the row.")
        if "context" not in _roles(table, columns):
            keys["context"] = [str(n) for n in range(1, len(keys) + 1)]
        rows = keys.groupby("context", sort=False).text.agg(list)
        texts = {name: text[0] if len(set(text)) == 1 else " ".join(text) for name, text in rows.items()}
        return {name: _parts(text, separator) for name, text in texts.items()}
    if "text" in keys:
        keys = keys[keys.text != ""].drop_duplicates(["context", "text"])
        _refuse_pair(keys, ["context"], f"one context has two texts. {versions}")
        parts = {name: _parts(text, separator) for name, text in zip(keys.context, keys.text, strict=True)}
    elif "word" in keys and "position" in keys:
        keys = keys[keys.word != ""].drop_duplicates(["context", "position", "word"])
        _refuse_pair(keys, ["context", "position"], f"one position has two words. {versions}")
        keys = keys.sort_values("position", kind="stable")
        _refuse_gaps(keys)
        parts = keys.groupby("context").word.agg(list).to_dict()
    else:
        raise InputError(
            f"{table.attrs['source']} needs a 'text' column, or 'word' and 'position' columns. Name them "
            f"with --column ROLE=NAME. It has: {listing(table.columns)}."
        )
    return {name: parts[name] for name in sorted(parts, key=natural)}


def _refuse_gaps(keys: pd.DataFrame) -> None:
    expected = keys.groupby("context").cumcount() + min(keys.position.min(), 1)
    if (gap := keys.position != expected).any():
        at = gap.argmax()
        raise InputError(
            f"{keys.attrs['source']} has no row for position {expected.iloc[at]} of context "
            f"{keys.context.iloc[at]}, so the text would have a hole. Give the whole text as a file or column."
        )


def _spelling(words: pd.Series) -> np.ndarray:
    """Words without case or punctuation, which tables of measures often drop."""
    codes, distinct = pd.factorize(words.fillna(""))
    return np.array([re.sub(r"\W", "", word).casefold() for word in distinct], dtype=object)[codes]


def _first_position(keys: pd.DataFrame, words: pd.DataFrame, given: int | None) -> int:
    """Whether the measures count from 0 or 1: the count under which every row meets its own word."""
    text = words.set_index(["context", "position"]).stimulus
    found, wrong = {}, {}
    for first in (1, 0) if given is None else (given,):
        found[first] = text.reindex(pd.MultiIndex.from_arrays([keys.context, keys.position - first + 1]))
        wrong[first] = found[first].isna().to_numpy()
        if "word" in keys:
            differs = _spelling(found[first]) != _spelling(keys.word)
            wrong[first] = wrong[first] | (differs & (keys.word != "").to_numpy())
    first = min(wrong, key=lambda first: wrong[first].sum())
    if wrong[first].any():
        at = int(wrong[first].argmax())
        row, there = keys.iloc[at], found[first].iloc[at]
        has = "no word" if pd.isna(there) else f"'{there}', not '{row.word}',"
        _refuse(
            keys,
            wrong[first],
            f"context {row.context} has {has} at position {row.position}, counting from {first}. "
            "Positions must count through the whole context, split as the text is.",
        )
    if len(wrong) > 1 and not wrong[1 - first].any():
        raise InputError(
            f"The positions in {keys.attrs['source']} could count from 0 or from 1. Say which with "
            "--first-position, or name the column of words with --column word=NAME."
        )
    return first


def _joined(
    words: pd.DataFrame, table: pd.DataFrame, columns: Mapping[str, str], first_position: int | None
) -> pd.DataFrame:
    if "text" in columns and not match_column(table.columns, columns["text"], table.attrs["source"]):
        columns = {role: name for role, name in columns.items() if role != "text"}
    roles, contexts = _roles(table, columns), words.context.unique()
    for role in ("position", "context") if len(contexts) > 1 else ("position",):
        if role not in roles:
            raise InputError(
                f"{table.attrs['source']} has no '{role}' column. Name it with --column {role}=NAME. "
                f"It has: {listing(table.columns)}."
            )
    keys = _keys(table, roles, only_context=contexts[0])
    _refuse(keys, ~keys.context.isin(contexts), f"its context is not one of the text's: {listing(contexts)}.")
    key = ["subject", "context", "position"]
    _refuse_pair(
        keys, key, "two rows for one reader and word. Remove one, or name the reader: --column subject=NAME."
    )
    keys["position"] += 1 - _first_position(keys, words, first_position)

    carried = typed(table).drop(columns=[name for names in roles.values() for name in names])
    carried = carried.rename(columns={name: f"table_{name}" for name in (*key, "stimulus", "rt")})
    if "rt" in roles:
        carried.insert(0, "rt", numbers(table, roles["rt"][0]))
    measures = pd.concat([keys[key], carried], axis=1)
    trials = _visits(keys, contexts).merge(words, on="context").merge(measures, on=key, how="left")
    for label in {"condition", "phase"} & set(trials.columns):
        whole = trials.groupby(["subject", "context"])[label]
        trials[label] = trials[label].fillna(whole.transform("first").where(whole.transform("nunique") == 1))
    return trials


def _visits(keys: pd.DataFrame, contexts: np.ndarray) -> pd.DataFrame:
    """Who read what: in each reader's own order if their rows keep contexts together, else in the text's."""
    visits = keys[["subject", "context"]].drop_duplicates()
    entries = (keys.context != keys.groupby("subject").context.shift()).sum()
    order = (
        np.arange(len(visits)) if entries == len(visits) else pd.Index(contexts).get_indexer(visits.context)
    )
    return visits.iloc[np.lexsort((order, pd.factorize(visits.subject)[0]))]
