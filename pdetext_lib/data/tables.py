"""The user's parameters and captions, matched to a dataset's samples."""

import os
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.spreadsheet import CAPTION_COLUMNS, TEXT_COLUMNS, read_csv
from pdetext_lib.errors import PdeTextError
from pdetext_lib.templates import column_key

SAMPLE_COLUMNS = ("sample", "sample_id", "sample_index", "id", "index")
# These number the samples too, but may hold a laboratory's own numbers, or words.
RUN_COLUMN = re.compile(
    r"(run|case|sample|sim|simulation|trajectory|traj|member|realization)_?(id|idx|index|no|number)?"
)


def sample_table(given: Any, name: str, samples: int, files: Sequence[str] = ()) -> pd.DataFrame:
    """One row per sample, in the samples' order. `files` names each sample's file, if each has its own."""
    from_file = isinstance(given, str | os.PathLike)
    origin = os.fspath(given) if from_file else "The table"
    table = read_csv(Path(given).expanduser()) if from_file else _in_memory(given, samples)
    if len(table) != samples:
        raise PdeTextError(
            f"{origin} has {len(table)} rows under its header ({', '.join(table.columns)}), but {name} has "
            f"{samples} samples. Give exactly one row per sample."
        )
    keys = ["file"] if files and "file" in table else []
    keys += [
        column for column in table if RUN_COLUMN.fullmatch(column_key(column)) and _numbers_runs(table[column], files)
    ]
    keys = list(dict.fromkeys([*keys, *(column for column in SAMPLE_COLUMNS if column in table)]))
    if not keys:
        return table
    try:
        rows = _matching_rows(table[keys[0]], files)
    except KeyError as error:
        if keys[0] not in ("file", *SAMPLE_COLUMNS) and table[keys[0]].map(_last_number).is_monotonic_increasing:
            return table  # a laboratory's own numbers, in order
        raise PdeTextError(
            f"{origin} does not match {name}: its column {keys[0]!r} has no row for {error}. "
            "List every sample once, or rename or remove that column to take the rows in order."
        ) from None
    return table.iloc[rows].drop(columns=keys).reset_index(drop=True)


def _numbers_runs(column: pd.Series, files: Sequence[str]) -> bool:
    """Whether each row has a number or a file of its own."""
    stems = {Path(file).stem for file in files}
    return column.is_unique and all(
        _last_number(label) is not None or Path(str(label)).stem in stems for label in column
    )


def _last_number(label: Any) -> float | None:
    if isinstance(label, str):
        digits = re.findall(r"\d+", label)
        return int(digits[-1]) if digits else None
    return float(label) if isinstance(label, Real) else None


def _matching_rows(key: pd.Series, files: Sequence[str]) -> list[int]:
    """Each sample's row: by its file's name, by the number in that name, or by counting from 0 or 1."""
    by_stem = {Path(str(label)).stem: row for row, label in enumerate(key)}
    by_name = by_stem | {Path(str(label)).name: row for row, label in enumerate(key)}
    names = [file if file in by_name else Path(file).stem for file in files]
    if key.name == "file" or (files and set(names) <= by_name.keys() and len(set(names)) == len(files)):
        return [by_name[name] for name in names]
    by_number = {_last_number(label): row for row, label in enumerate(key)}
    numbers = [_last_number(Path(file).stem) for file in files]
    if len(by_number) == len(key) and set(numbers) == by_number.keys():
        return [by_number[number] for number in numbers]
    first = 0 if 0 in by_number else 1
    return [by_number[number] for number in range(first, first + len(key))]


def caption_column(table: pd.DataFrame) -> str | None:
    return next((column for column in CAPTION_COLUMNS if column in table), None)


def sample_captions(given: Any, name: str, samples: int, files: Sequence[str] = ()) -> list[Any]:
    if isinstance(given, str | os.PathLike | pd.DataFrame | Mapping):
        table = sample_table(given, name, samples, files)
        column = caption_column(table)
        if column is None:
            origin = given if isinstance(given, str | os.PathLike) else "The table"
            raise PdeTextError(f"{origin} has no column named 'caption', only: {', '.join(table.columns)}.")
        return table[column].tolist()
    if not np.iterable(given) or isinstance(given, set | frozenset):
        raise PdeTextError(f"captions must be a list of sentences or the path of a CSV file, not {given!r}.")
    return list(given)


def _in_memory(given: Any, samples: int) -> pd.DataFrame:
    try:
        constant = isinstance(given, Mapping) and all(np.ndim(value) == 0 for value in given.values())
        table = pd.DataFrame(given, index=range(samples) if constant else None)
    except (TypeError, ValueError) as error:
        raise PdeTextError(f"Expected a CSV path, a DataFrame or a dict of equally long columns: {error}.") from error
    if not all(isinstance(column, str) for column in table.columns) or table.columns.has_duplicates:
        raise PdeTextError(f"Each column of the table needs a name of its own, unlike {list(table.columns)}.")
    reserved = {c: column_key(c) for c in table.columns if column_key(c) in (*TEXT_COLUMNS, *SAMPLE_COLUMNS, "split")}
    index = column_key(table.index.name)
    keyed = bool(index in SAMPLE_COLUMNS or RUN_COLUMN.fullmatch(index)) and table.index.name not in table
    if keyed:
        table = table.rename_axis(index)
    return table.reset_index(drop=not keyed).rename(columns=reserved).infer_objects()
