"""Giving a freshly read dataset its equation, parameters and text."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.sentences import describe_columns
from pdetext_lib.data.splits import SPLITS, hold_out_latest, reunite_twins
from pdetext_lib.data.tables import caption_column
from pdetext_lib.equations import BUILT_IN, problem_in
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.templates import Template, column_key

SPLIT_NAMES = {"training": "train", "val": "validation", "valid": "validation", "testing": "test"}


def with_parameters(data: Dataset, given: pd.DataFrame, fallback_names: list[str]) -> Dataset:
    """The file's parameters, overridden by those `given`; a caption column becomes the captions."""
    replaced = {column_key(column) for column in given}
    own = data.parameters[[column for column in data.parameters if column_key(column) not in replaced]]
    table = pd.concat([own, given], axis="columns").dropna(axis="columns", how="all")
    if column := caption_column(table):
        data = data.with_captions(table.pop(column).tolist())
    if "split" in table and table["split"].dtype.kind not in "iuf":
        data = _with_splits(data, table.pop("split"))
    for name in table.select_dtypes("bool"):
        table[name] = table[name].astype(int)
    for name in table.select_dtypes("number"):
        if np.isinf(table[name].astype(float)).any():
            raise PdeTextError(f"{data.name}: the parameter {name!r} holds an infinite value. Give finite numbers.")
    has_text = not table.columns.difference(["file"]).empty
    if "boundary" in table:
        table["boundary"] = table["boundary"].map(lambda name: str(name).strip().lower(), na_action="ignore")
    # A file's name is no evidence of what was simulated.
    names = pd.Series([f"own_{name}" if column_key(name) in BUILT_IN else name for name in fallback_names])
    if "equation" in table:
        stated = table.pop("equation")
        names = stated if "equation" in given else stated.fillna(names)
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise PdeTextError(f"{data.name}: every sample needs the name of its equation, as text.")
    table.insert(0, "equation", [column_key(name) if column_key(name) in BUILT_IN else name for name in names])
    for equation in BUILT_IN.keys() & set(table["equation"]):
        _vet_built_in(data, table, equation, claimed="equation" in given)
    return replace(data, parameters=table, describe_row=describe_columns if has_text else None)


def _with_splits(data: Dataset, given: pd.Series) -> Dataset:
    words = [str(word).strip().lower() for word in given]
    labels = [check_choice("name in the column 'split',", SPLIT_NAMES.get(word, word), SPLITS) for word in words]
    whole = hold_out_latest(np.array(labels), pd.Series("", given.index))
    return replace(data, split_labels=reunite_twins(whole, data.fingerprints))


def _vet_built_in(data: Dataset, table: pd.DataFrame, equation: str, claimed: bool) -> None:
    """A built-in name promises the kit's solver and sentences. A file that only shares the name gets "own_" first."""
    rows = table["equation"] == equation
    entry = BUILT_IN[equation]
    implied: dict[str, Any] = {"boundary": entry.boundaries[0]} if len(entry.boundaries) == 1 else {}
    try:
        if len(data.channels) != 1 or data.paired:
            raise PdeTextError("It is a single field that evolves in time.")
        for record in table[rows].to_dict("records"):
            row = implied | {name: value for name, value in record.items() if not pd.isna(value)}
            if row.get("boundary") not in entry.boundaries:
                raise PdeTextError(f"Its column 'boundary' must hold {' or '.join(entry.boundaries)}.")
            if absent := [name for name in entry.names(row["boundary"]) if name not in row]:
                raise PdeTextError(f"It needs a value for {', '.join(absent)}.")
            problem_in(row)
    except PdeTextError as error:
        if claimed:
            raise PdeTextError(
                f"{data.name} does not fit the built-in equation {equation!r}. {error} "
                f"For a system of your own, pass another name, such as equation='my_{equation}'."
            ) from error
        table.loc[rows, "equation"] = f"own_{equation}"
    else:
        for name, value in implied.items():
            table[name] = table.get(name, pd.Series(None, table.index, object)).mask(rows, value)


def with_template(data: Dataset, sentence: str) -> Dataset:
    template = Template(sentence)
    for name, spec in template.fields:
        shown = set()
        exact = set()
        for sample, row in enumerate(data.rows):
            try:
                shown.add(template.fill_field(row, name, spec))
            except PdeTextError as error:
                raise PdeTextError(f"{data.name}, sample {sample}: {error}") from error
            exact.add(template.fill_field(row, name, ""))
        if len(shown) == 1 < len(exact):
            raise PdeTextError(
                f"The template writes every value of {{{name}:{spec}}} as {shown.pop()}. Use {{{name}}} or more digits."
            )
    words = {name: value for name, value in data.rows[0].items() if isinstance(value, str)}
    return replace(data, describe_row=Template(sentence, words), captions=None)
