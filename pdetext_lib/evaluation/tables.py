"""`evaluate` and `rollout_errors`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice, check_count
from pdetext_lib.evaluation.predictors import FunctionPredictor, Model, Predictor, check_models, predictor_of
from pdetext_lib.evaluation.samples import chosen_samples
from pdetext_lib.evaluation.scores import METRICS, RELATIVE, SPREAD, SQUARED, Score, Wanted, scores_of
from pdetext_lib.evaluation.summaries import summarised, with_parameters
from pdetext_lib.evaluation.trials import Trial
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.provenance import is_generated
from pdetext_lib.training.assembly import is_built_in
from pdetext_lib.training.fitness import check_dataset, check_layout

ROLLOUT_STEPS = 40
BATCH_SIZE = 64
ACCUMULATED = "accumulated_mse"  # the paper's metric for a rollout, the only one that is summed over the steps


def evaluate(
    model: Model | Mapping[str, Model],
    data: Dataset,
    *,
    tasks: Sequence[str] | str | None = None,
    split: str = "test",
    samples: int | None = None,
    batch_size: int = BATCH_SIZE,
    metric: str | None = None,
    metrics: Wanted = None,
    per_sample: bool = False,
    extrapolate: bool = False,
    unfinished: bool = False,
) -> pd.DataFrame:
    """A row for each equation, task and `metric`: its mean `value`, that of `persistence`, the number of `samples`,
    the `median`, and the mean's 95% confidence interval, `ci_low` to `ci_high`.

    model: a model or a function(text, initial, time), or several by name. These are scored on the same samples, and
        the table gains a `model` column.
    tasks: by default, all that the model and data serve.
    split: from "test", samples that a model trained or validated on are left out, with a warning.
    samples: a limit on each equation's trajectories.
    metric: "relative_l2", the default for the built-in equations' suites, or "spread_error", that for other data.
    metrics: further ones: "all", a list of built-in names, or a dict of those and of function(prediction, truth).
    per_sample: give a row for each `sample`, with its parameters, in place of the summary.
    extrapolate: also score data outside the trained values, amplitudes and times.
    unfinished: also score the best weights so far of a run that has not finished.
    """
    named = model if isinstance(model, Mapping) else {"": model}
    metric, further = _metric_for(data, metric), scores_of(metrics)
    check_count("batch_size", batch_size)
    predictors = list(_predictors(named, data, split, samples, extrapolate, unfinished))
    others = [predictor for _, predictor in predictors]
    plans = [(name, predictor, _tasks(predictor, tasks, others)) for name, predictor in predictors]
    parts = []
    for name, predictor, own_tasks in plans:
        for task in own_tasks:
            scores = _scores(metric, further, ACCUMULATED if task == "rollout" else None)
            values, counted = Trial(predictor, batch_size).errors(task, scores, ROLLOUT_STEPS)
            for metric_name, errors in values.items():
                totals = np.where(counted, errors, 0).sum(-1)
                if metric_name != ACCUMULATED:
                    totals /= np.maximum(counted.sum(-1), 1)
                about = {"model": name, "equation": predictor.equation, "task": task, "metric": metric_name}
                parts.append(_rows(about, totals, predictor.samples, counted.any(-1)))
    table = _joined(parts, data)
    if not isinstance(model, Mapping):
        table = table.drop(columns="model")
    return with_parameters(table, data) if per_sample else summarised(table)


def rollout_errors(
    model: Model,
    data: Dataset,
    *,
    steps: int = ROLLOUT_STEPS,
    split: str = "test",
    samples: int | None = None,
    metric: str | None = None,
    metrics: Wanted = None,
    per_sample: bool = False,
    extrapolate: bool = False,
    unfinished: bool = False,
) -> pd.DataFrame:
    """The error after each autoregressive `step`.

    The options and other columns are `evaluate`'s. Where that gives the paper's metrics, this gives "mse".
    """
    scores = _scores(_metric_for(data, metric), scores_of(metrics), SQUARED)
    check_count("steps", steps)
    parts = []
    for _, predictor in _predictors({"": model}, data, split, samples, extrapolate, unfinished):
        _tasks(predictor, "rollout", [])
        values, counted = Trial(predictor, BATCH_SIZE).errors("rollout", scores, steps)
        for name, errors in values.items():
            for step in range(counted.shape[1]):
                about = {"equation": predictor.equation, "step": step + 1, "metric": name}
                parts.append(_rows(about, errors[..., step], predictor.samples, counted[:, step]))
    table = _joined(parts, data)
    table = with_parameters(table, data) if per_sample else summarised(table)
    table.insert(4, "metric", table.pop("metric"))
    return table


def _metric_for(data: Dataset, metric: str | None) -> str:
    check_dataset(data)
    if metric is None:
        return RELATIVE if is_generated(data) and is_built_in(data) else SPREAD
    return check_choice("metric", metric, METRICS)


def _scores(metric: str, further: dict[str, Score], squared_as: str | None) -> dict[str, Score]:
    """In a rollout, the paper measures the squared error, which takes the name `squared_as`."""
    first = {squared_as: METRICS[SQUARED]} if squared_as and metric == RELATIVE else {metric: METRICS[metric]}
    for name, score in further.items():
        if name == ACCUMULATED or first.get(name, score) is not score:
            raise PdeTextError(f"The table already has a metric named {name!r}. Give yours another name.")
    return first | further


def _predictors(
    models: Mapping[str, Any], data: Dataset, split: str, limit: int | None, extrapolate: bool, unfinished: bool
) -> Iterator[tuple[str, Predictor]]:
    check_models(list(models.values()))
    trained = [model for model in models.values() if isinstance(model, Surrogate)]
    for model in trained:
        if not (unfinished or model.notes.get("finished")):
            raise PdeTextError(
                "This model's run has not finished. Call train again to resume it, or pass unfinished=True to score "
                f"its best weights so far, from step {model.notes.get('step')}."
            )
        check_layout(model, data)
    if data.times.shape[1] < 2:
        data.require_even_times("a score")
    chosen = chosen_samples(trained, data, split, None if limit is None else check_count("samples", limit))
    for name, model in models.items():
        for equation, samples in chosen.items():
            yield name, predictor_of(model, data, equation, samples, extrapolate)


def _tasks(predictor: Predictor, tasks: Sequence[str] | str | None, others: list[Predictor]) -> list[str]:
    """By default a function, which serves any task, gets those of the models that it is compared with."""
    served = ("fixed_future",) if predictor.data.paired else predictor.tasks
    if tasks is None:
        peers = [other for other in others if other.equation == predictor.equation]
        compared = {task for peer in peers if not isinstance(peer, FunctionPredictor) for task in peer.tasks}
        return [task for task in served if task in compared or not compared]
    listed = list(tasks) if np.iterable(tasks) and not isinstance(tasks, str) else [tasks]
    if not listed:
        raise PdeTextError(f"Give at least one of the tasks {served}.")
    return list(dict.fromkeys(check_choice(f"task for this {predictor.kind}", task, served) for task in listed))


def _rows(about: dict[str, Any], errors: np.ndarray, samples: np.ndarray, counted: np.ndarray) -> pd.DataFrame:
    """`errors` is (model or persistence, sample)."""
    labels = {name: [label] * len(samples) for name, label in about.items()}
    return pd.DataFrame(labels | {"value": errors[0], "persistence": errors[1], "sample": samples})[counted]


def _joined(parts: list[pd.DataFrame], data: Dataset) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    if table.empty:
        raise PdeTextError(f"{data.name} has no cell that is unmasked in both of the frames to compare.")
    return table
