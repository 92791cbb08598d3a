"""Splits that test on what training never meets: an equation, a kind of wall, some terms, a range of a coefficient."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.splits import hold_out_latest, reunite_twins
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.problems.terms import TERMS, Term
from pdetext_lib.problems.walls import SIDES, Row

TERM_NAMES = {kind.__name__: kind for kind in TERMS}


def hold_out(
    data: Dataset,
    *,
    equations: Sequence[str] | str | None = None,
    walls: Sequence[str] | str | None = None,
    terms: Sequence[type[Term] | str] | type[Term] | str | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    where: Any = None,
) -> Dataset:
    """The data, with the samples that meet every condition given as the test split.

    Other samples stay in training or validation. Those that tested before are left out, so that the test split is all
    new in kind; score them on `data` itself.

    equations: any of these.
    walls: a kind, such as "robin", on any side; or several, which a sample must all have.
    terms: a term, such as `Reaction`; or several, which a sample must all have.
    ranges: (low, high) for each of some parameters, ends included.
    where: a boolean for each sample.
    """
    if not isinstance(data, Dataset):
        raise PdeTextError(f"Expected a dataset from generate or load_data, not {type(data).__name__}.")
    conditions = [(_of_equations, equations), (_with_walls, walls), (_with_terms, terms), (_within, ranges)]
    matches = [test(data, wanted) for test, wanted in [*conditions, (_marked, where)] if wanted is not None]
    if not matches:
        raise PdeTextError("Say what to hold out: equations=, walls=, terms=, ranges= or where=.")
    held = np.all(matches, axis=0)
    if not held.any():
        raise PdeTextError(f"No sample of {data.name} meets these conditions, so there is nothing to hold out.")
    fingerprints = np.array(data.fingerprints)
    twin_of_held = np.isin(fingerprints, fingerprints[held])
    kept = held | ((data.splits != "test") & ~twin_of_held)
    labels = np.where(held, "test", data.splits)[kept]
    if "train" not in labels:
        raise PdeTextError(f"Every training sample of {data.name} meets these conditions, so none is left to train on.")
    labels = hold_out_latest(labels, pd.Series("", range(len(labels))))
    return replace(data.select(samples=kept), split_labels=reunite_twins(labels, fingerprints[kept].tolist()))


def walls_in(row: Row) -> set[str]:
    return {row[side] for side in (*SIDES, "boundary") if side in row}


def terms_in(row: Row) -> set[type[Term]]:
    """Those with a coefficient that is not zero."""
    return {kind for kind in TERMS if any(row.get(column, 0) not in (0, "0") for column in kind.columns())}


def _of_equations(data: Dataset, equations: Any) -> np.ndarray:
    present = data.parameters["equation"]
    wanted = [check_choice("equation", name, list(present.unique())) for name in _listed("equations", equations)]
    return present.isin(wanted).to_numpy()


def _with_walls(data: Dataset, walls: Any) -> np.ndarray:
    kinds = list(map(walls_in, data.rows))
    if not any(kinds):
        raise PdeTextError(f"{data.name} names no walls. Load it with a 'boundary' column in its parameters.")
    present = sorted(set().union(*kinds))
    names = [getattr(wall, "name", wall) if isinstance(wall, type) else wall for wall in _listed("walls", walls)]
    wanted = {check_choice("kind of wall in these data,", name, present) for name in names}
    return np.array([wanted <= own for own in kinds])


def _with_terms(data: Dataset, terms: Any) -> np.ndarray:
    names = [getattr(term, "__name__", term) for term in _listed("terms", terms)]
    wanted = {TERM_NAMES[check_choice("term", name, TERM_NAMES)] for name in names}
    return np.array([wanted <= terms_in(row) for row in data.rows])


def _within(data: Dataset, ranges: Any) -> np.ndarray:
    if not isinstance(ranges, Mapping) or not ranges:
        raise PdeTextError(f"ranges is a dict such as {{'diffusivity': (0.1, 0.6)}}, not {ranges!r:.80}.")
    numbers = data.parameters.select_dtypes("number")
    inside = np.ones(len(data), bool)
    for name, span in ranges.items():
        column = numbers[check_choice("numeric parameter", name, list(numbers))]
        ends = np.array([span.low, span.high] if hasattr(span, "low") else span, object)
        if ends.shape != (2,) or not all(map(pd.api.types.is_number, ends)) or not ends[0] <= ends[1]:
            raise PdeTextError(f"The range of {name} must be (low, high), not {span!r}.")
        inside &= column.between(*ends).to_numpy(bool, na_value=False)
    return inside


def _marked(data: Dataset, where: Any) -> np.ndarray:
    marks = np.asarray(where.sort_index() if isinstance(where, pd.Series) else where)
    if marks.dtype != bool or marks.shape != (len(data),):
        raise PdeTextError(f"where must hold a boolean for each of the {len(data)} samples of {data.name}.")
    return marks


def _listed(name: str, given: Any) -> list[Any]:
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if not listed:
        raise PdeTextError(f"{name} is empty. Name at least one.")
    return listed
