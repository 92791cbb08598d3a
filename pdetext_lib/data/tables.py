"""The user's parameters and captions, matched to a dataset's samples."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.spreadsheet import CAPTION_COLUMNS, TEXT_COLUMNS, read_csv
from pdetext_lib.errors import PdeTextError
from pdetext_lib.templates import column_key

SAMPLE_COLUMNS = ("sample", "sample_id", "sample_index", "id", "index")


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
    keys = [column for column in (*(["file"] if files else []), *SAMPLE_COLUMNS) if column in table]
    if not keys:
        return table
    labels = [Path(str(file)).name for file in table["file"]] if keys[0] == "file" else table[keys[0]].tolist()
    first = 0 if 0 in labels else 1
    expected = list(files) if keys[0] == "file" else list(range(first, first + samples))
    row_of = {label: row for row, label in enumerate(labels)}
    absent = [label for label in expected if label not in row_of]
    if absent:
        raise PdeTextError(
            f"{origin} does not match {name}: its column {keys[0]!r} has no row for {absent[0]!r}. "
            "List every sample once, or remove that column to take the rows in order."
        )
    return table.iloc[[row_of[label] for label in expected]].drop(columns=keys).reset_index(drop=True)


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
    reserved = {c: column_key(c) for c in table.columns if column_key(c) in (*TEXT_COLUMNS, *SAMPLE_COLUMNS)}
    keyed = column_key(table.index.name) in SAMPLE_COLUMNS and table.index.name not in table
    if keyed:
        table = table.rename_axis(column_key(table.index.name))
    return table.reset_index(drop=not keyed).rename(columns=reserved).infer_objects()
