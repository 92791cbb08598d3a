"""Pictures of fields, animated where they have time."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from pdetext_lib.errors import PdeTextError, check_count
from pdetext_lib.labels import Labels, in_seconds, is_date, moment_of, real_array, tidied
from pdetext_lib.problems.problem import BOUNDS
from pdetext_lib.problems.walls import WALL_COLUMNS
from pdetext_lib.viz.panels import (
    Panel,
    Rows,
    bound_text,
    heatmap,
    limits_of,
    panel_figure,
    relative_error_text,
    spread_error_text,
)
from pdetext_lib.viz.style import escape, wrapped

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

FRAMES = 26
MAX_PANELS = 24
COLUMNS = 3
SAME_TIME = 1e-5  # relative
# A title leaves these out: the picture shows them, or they would crowd it.
UNTITLED = {*WALL_COLUMNS, *BOUNDS, "initial", "duration", "steady", "error", "error_bound"} - {
    "boundary",
    "boundary_value",
}
MAX_CHANNELS = 4  # a plain 3D array whose last axis is this short is (x, y, channel)


def plot(field: Any, title: str | None = None, *, frames: int = FRAMES) -> Figure:
    """A field with x running across, and a panel for each text, sample or channel.

    A plain array is (x, y), (time, x, y), (x, y, channel) with up to 4 channels, or (time, x, y, channel). At most
    `frames` evenly spread times and 256 cells a side are drawn. Each channel keeps one colour range throughout.
    """
    field = _labelled(field)
    others = [dim for dim in field.dims if dim not in ("time", "x", "y")]
    _check_panels(math.prod(field.sizes[dim] for dim in others))
    field = _some_frames(field, frames).compute()
    places = [dict(zip(others, at, strict=True)) for at in np.ndindex(*(field.sizes[dim] for dim in others))]
    limits = [limits_of(_channel(field, place.get("channel")).values) for place in places]

    def rows(frame: int) -> Rows:
        panels = [
            _panel(_name(field.isel(place), others), _frame(field.isel(place), frame), span)
            for place, span in zip(places, limits, strict=True)
        ]
        channels = field.sizes.get("channel", 1)
        columns = channels if 1 < channels <= MAX_CHANNELS else min(len(panels), 2 if len(panels) == 4 else COLUMNS)
        return list(itertools.zip_longest(*[iter(panels)] * columns))

    return _figure(rows, field, _described(field) if title is None else title)


def plot_comparison(truth: Any, predictions: Any, title: str | None = None, *, frames: int = FRAMES) -> Figure:
    """Truth, prediction, and prediction minus truth with its relative L2: a row for each prediction and channel.

    `predictions` is one field or a dict of them by name. A longer truth is taken at the predictions' times.
    """
    named = predictions if isinstance(predictions, Mapping) else {"Prediction": predictions}
    if not named:
        raise PdeTextError("The dict of predictions is empty.")
    truth = _labelled(truth)
    axes = [truth[axis].to_numpy() if axis in truth.coords else None for axis in "xy"]
    channel_names = [name for name in np.ravel(truth.coords.get("channel", [])).tolist() if isinstance(name, str)]
    labels = Labels(axes[0], axes[1], channel_names)
    fields = {name: labels.align(_labelled(field), "the truth") for name, field in named.items()}
    if "start" in truth.coords and "time" in truth.coords:
        truth = _from_start(truth)
    initial = truth.isel(time=0) if "time" in truth.indexes and truth.time[0] == 0 else None
    fields = {name: _on_calendar(field, truth) for name, field in fields.items()}
    truth = _at_times_of(truth, next(iter(fields.values())))
    for name, field in fields.items():
        if field.sizes != truth.sizes or not set(field.dims) <= {"time", "x", "y", "channel"}:
            raise PdeTextError(
                f"{name} has the axes {dict(field.sizes)} and the truth has {dict(truth.sizes)}. "
                "They must be the same, and among time, x, y and channel."
            )
        if not _in_step(field, truth):
            raise PdeTextError(
                f"{name} is at other times than the truth: {_time_label(field.time.values.flat[-1])}, not "
                f"{_time_label(truth.time.values.flat[-1])}. Predict at the truth's times, or compare them anyway "
                "after .drop_vars('time')."
            )
    channels = range(truth.sizes["channel"]) if "channel" in truth.dims else [None]
    _check_panels(len(fields) * len(channels))
    truth = _some_frames(truth, frames).compute()
    fields = {name: _some_frames(field, frames).compute() for name, field in fields.items()}
    comparisons = [Comparison(truth, fields, initial, channel) for channel in channels]

    def rows(frame: int) -> Rows:
        return [row for comparison in comparisons for row in comparison.rows(frame)]

    return _figure(rows, truth, _described(truth) if title is None else title)


class Comparison:
    """One channel of the truth and of each prediction. The fields share one colour range, and the errors another."""

    def __init__(
        self, truth: xr.DataArray, fields: Mapping[str, xr.DataArray], initial: xr.DataArray | None, channel: int | None
    ) -> None:
        self.truth = _channel(truth, channel)
        self.fields = {name: _channel(field, channel) for name, field in fields.items()}
        self.initial = None if initial is None else _channel(initial, channel).values
        self.which = "" if channel is None else f", {_name(self.truth, ['channel'])}"
        self.limits = limits_of(self.truth.values)
        errors = [field.values.astype(float) - self.truth.values for field in self.fields.values()]
        # An error that exceeds the field's own range would only hide the others.
        largest = min(limits_of(*errors, signed=True)[1], self.limits[1] - self.limits[0])
        self.error_limits = -largest, largest

    def rows(self, frame: int) -> Rows:
        true = _panel(f"Truth{self.which}", _frame(self.truth, frame), self.limits)
        assert true.values is not None
        made: list[list[Panel | None]] = []
        for name, field in self.fields.items():
            values, bound = _frame(field, frame).values.astype(float), _bound(_frame(field, frame))
            predicted = replace(true, title=wrapped(name, 30, lines=3) + self.which, values=values, note=bound)
            initial = true.values if self.initial is None else self.initial
            title = f"Error: {relative_error_text(values, true.values)}"
            note = bound and spread_error_text(values, true.values, initial)
            error = Panel(title, values - true.values, true.x, true.y, self.error_limits, signed=True, note=note)
            made.append([None if made else true, predicted, error])
        return made


def _labelled(field: Any) -> xr.DataArray:
    """A user's field as (..., x, y[, channel]), still lazy if it was."""
    if isinstance(field, xr.Dataset):
        field = field.to_dataarray("channel")
    if not isinstance(field, xr.DataArray):
        values = real_array(field)
        if not 2 <= values.ndim <= 4:
            raise PdeTextError(
                f"Expected a field, ([time,] x, y[, channel]), not {type(field).__name__} of shape {values.shape}."
            )
        channel = values.ndim == 4 or (values.ndim == 3 and values.shape[2] <= MAX_CHANNELS)
        field = xr.DataArray(values, dims=("time", "x", "y", "channel")[: 3 + channel][-values.ndim :])
    field = tidied(field)
    if field.dtype.kind not in "biuf" or not field.size:
        raise PdeTextError(f"The field must hold real numbers, but is {field.dtype} of shape {field.shape}.")
    if field.sizes.get("channel") == 1:
        field = field.isel(channel=0, drop=True)
    return field


def _check_panels(count: int) -> None:
    if count > MAX_PANELS:
        raise PdeTextError(f"That is {count} fields to draw, and the limit is {MAX_PANELS}. Choose some with .isel.")


def _on_calendar(field: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    """A prediction that started on a date gets dates, if the truth has any."""
    if "start" not in field.coords or not is_date(field["start"]):
        return field
    if "time" in field.coords and "time" in truth.coords and is_date(truth.time):
        return _from_start(field)
    return field.drop_vars("start")


def _from_start(field: xr.DataArray) -> xr.DataArray:
    return field.assign_coords(time=(field.time.dims, moment_of(field))).drop_vars("start")


def _in_step(prediction: xr.DataArray, truth: xr.DataArray) -> bool:
    """Whether they are at the same times. A prediction counts from its own initial state."""
    if prediction.sizes.get("time") != truth.sizes.get("time"):
        return False
    if "time" not in prediction.coords or "time" not in truth.coords:
        return True
    own, true = prediction.time.values, truth.time.values
    if is_date(own) and is_date(true):
        return bool(np.all(own == true))
    if is_date(own) or (is_date(true) and not true.ndim):
        return False
    true = in_seconds(true)
    starts = [0, float(prediction.coords.get("start", 0))]
    if own.ndim and own[0] == 0:
        starts.append(true[0])
    return any(np.allclose(own + start, true, rtol=0, atol=SAME_TIME * abs(true).max()) for start in starts)


def _at_times_of(truth: xr.DataArray, prediction: xr.DataArray) -> xr.DataArray:
    if "time" not in truth.indexes or "time" not in prediction.coords or _in_step(prediction, truth):
        return truth
    try:
        if is_date(prediction.time):
            return truth.sel(time=prediction.time.values)
        truth = truth.assign_coords(time=in_seconds(truth.time)).sortby("time")
        wanted = prediction.time.values + float(prediction.coords.get("start", 0))
        return truth.sel(time=wanted, method="nearest", tolerance=SAME_TIME * abs(truth.time.values).max())
    except (KeyError, TypeError) as error:
        raise PdeTextError("The truth has no frame at some of the prediction's times. Solve with times=.") from error


def _time_label(time: Any) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto"))
    return f"{time:.4g}" if isinstance(time, np.number) else str(time)


def _some_frames(field: xr.DataArray, frames: int) -> xr.DataArray:
    count = field.sizes.get("time", 1)
    chosen = np.linspace(0, count - 1, min(count, check_count("frames", frames, at_least=2))).round().astype(int)
    if "time" in field.dims and "time" not in field.coords:
        field = field.assign_coords(frame=("time", np.arange(count)))
    return field.isel(time=chosen, missing_dims="ignore")


def _frame(field: xr.DataArray, index: int) -> xr.DataArray:
    return field.isel(time=index, missing_dims="ignore")


def _channel(field: xr.DataArray, index: int | None) -> xr.DataArray:
    return field if index is None else field.isel(channel=index)


def _panel(title: str, field: xr.DataArray, limits: tuple[float, float]) -> Panel:
    return Panel(title, field.values.astype(float), _axis(field, "x"), _axis(field, "y"), limits, note=_bound(field))


def _axis(field: xr.DataArray, axis: str) -> np.ndarray:
    """In a batch, each member may have a rectangle of its own."""
    names = [f"{batch}_{axis}" for batch in ("problem", "text", "sample")]
    return field[next((name for name in names if name in field.coords), axis)].values


def _bound(field: xr.DataArray) -> str:
    bound = field.coords.get("error_bound", field.attrs.get("error_bound"))
    return bound_text(None if bound is None else float(bound))


def _name(field: xr.DataArray, dims: Sequence[Any]) -> str:
    labels = [(dim, field[dim].item()) for dim in dims if dim in field.coords]
    parts = [wrapped(label if isinstance(label, str) else f"{dim} {label}", 38, lines=5) for dim, label in labels]
    if "text" in dims and "assumed" in field.coords and field.assumed.item():
        parts.append(wrapped(f"(assumed: {field.assumed.item()})", 38))
    return "<br>".join(parts)


def _described(field: xr.DataArray) -> str:
    """The values behind a solution or a prediction, which it carries as `attrs`."""
    values = dict(field.attrs) if "equation" in field.attrs else {}
    assumed = str(values.pop("assumed", "")).split(", ")
    words = {name: phrase(name, value) for name, value in values.items() if name not in UNTITLED}
    stated = [text for name, text in words.items() if name not in assumed]
    if "time" in field.coords and "time" not in field.dims:
        stated.append(f"t = {_time_label(field.time.values[()])}")
    guessed = ", ".join(text for name, text in words.items() if name in assumed)
    return ", ".join(stated) + (f"; assumed: {guessed}" if guessed else "")


def phrase(name: str, value: Any) -> str:
    """One value in words, such as "periodic boundary" or "diffusivity 0.004"."""
    if name in ("equation", "boundary"):
        return str(value).replace("_", " ") + (" boundary" if name == "boundary" else "")
    return f"{name.replace('_', ' ')} {value:.4g}" if isinstance(value, float) else f"{name} {value}"


def _figure(rows: Callable[[int], Rows], field: xr.DataArray, title: str) -> Figure:
    stills = [rows(frame) for frame in range(field.sizes.get("time", 1))]
    if "time" not in field.dims:
        return panel_figure(stills[0], str(title))
    figure = panel_figure(stills[-1], str(title), footer=76)
    heading, *captions = figure.layout.to_plotly_json()["annotations"]
    frames = []
    for index, still in enumerate(stills):
        panels = [panel for row in still for panel in row if panel]
        notes = [caption | {"text": panel.caption} for caption, panel in zip(captions, panels, strict=True)]
        data = [{"type": "heatmap", "z": heatmap(panel)["z"]} for panel in panels]
        frames.append({"name": str(index), "data": data, "layout": {"annotations": [heading, *notes]}})
    return figure.update(frames=frames, layout=_controls(field))


def _controls(field: xr.DataArray) -> dict[str, Any]:
    """A play button and a slider, which starts at the last frame."""
    timed = "time" in field.coords
    at_once = {"mode": "immediate", "frame": {"duration": 100, "redraw": True}, "transition": {"duration": 0}}
    steps = [
        {"label": escape(_time_label(time)), "method": "animate", "args": [[str(index)], at_once]}
        for index, time in enumerate(field["time" if timed else "frame"].values)
    ]
    buttons = [
        {"label": "Play", "method": "animate", "args": [None, at_once]},
        {"label": "Stop", "method": "animate", "args": [[None], at_once]},
    ]
    below = {"x": 0, "y": 0, "xanchor": "left", "yanchor": "top"}
    menu = {"type": "buttons", "direction": "left", "buttons": buttons, "showactive": False, "pad": {"t": 44}}
    slider = {"steps": steps, "active": len(steps) - 1, "pad": {"l": 130, "t": 30}, "ticklen": 3, "minorticklen": 0}
    return {
        "sliders": [below | slider | {"currentvalue": {"prefix": "t = " if timed else "frame ", "offset": 4}}],
        "updatemenus": [below | menu],
    }
