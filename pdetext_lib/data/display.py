"""What a dataset shows at the prompt and in a notebook."""

import base64
import io
import math
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from pdetext_lib.data.spacing import evenly_spaced
from pdetext_lib.data.splits import SPLITS, twins
from pdetext_lib.errors import PdeTextError

if TYPE_CHECKING:
    from pdetext_lib.data.dataset import Dataset

READ_VALUES = 2**27  # showing a dataset reads no more values and samples than these to count duplicates
READ_SAMPLES = 10_000
SHOWN_CHANNELS = 4
SHOWN_ITEMS = 8
SHOWN_CHARACTERS = 400
THUMBNAIL_PIXELS = 96
LEFT = 'style="text-align:left;vertical-align:top;padding:0.15em 0.6em"'


def as_text(data: Dataset) -> str:
    """Reads no fields."""
    return "\n".join([f"Dataset {data.name}", *(f"  {label}: {value}" for label, value in _facts(data))])


def as_html(data: Dataset) -> str:
    facts = _facts(data)
    pictures = ""
    try:
        pictures = "".join(_thumbnails(data, channel) for channel in range(min(len(data.channels), SHOWN_CHANNELS)))
        facts += _duplicates_and_splits(data)
    except PdeTextError as error:
        facts.append(("problem", str(error)))
    rows = "".join(f"<tr><th {LEFT}>{escape(label)}</th><td {LEFT}>{escape(value)}</td></tr>" for label, value in facts)
    return (  # the classes keep MathJax away from dollar signs in users' text
        f'<div class="tex2jax_ignore mathjax_ignore"><b>Dataset {escape(data.name)}</b>'
        '<div style="display:flex;flex-wrap:wrap;gap:1.5em;align-items:flex-start;margin-top:0.5em">'
        f'<table style="margin:0;max-width:42em;table-layout:auto">{rows}</table><div>{pictures}</div></div></div>'
    )


def _facts(data: Dataset) -> list[tuple[str, str]]:
    samples, frames, nx, ny, _ = data.source.shape
    facts = [
        ("axes", f"sample {samples}, time {frames}, x {nx}{_span(data.x)}, y {ny}{_span(data.y)}"),
        ("fields", _some(list(data.channels))),
        *([("inputs", _some(list(data.inputs)))] if data.inputs else []),
        ("times", _times(data)),
        *((str(name), _column(column)) for name, column in data.parameters.items()),
    ]
    if data.captions is not None:
        text = data.captions[0]
    elif data.describe_row is not None:
        text = data.describe_row(data.rows[0], "BCQ")
    else:
        return [*facts, ("text", "none; pass captions= or template= to load_data")]
    return [*facts, ("text of sample 0", text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…")]


def _some(items: list[str]) -> str:
    more = f" and {len(items) - SHOWN_ITEMS} more" if len(items) > SHOWN_ITEMS else ""
    return ", ".join(items[:SHOWN_ITEMS]) + more


def _span(points: np.ndarray | None) -> str:
    if points is None:
        return ""
    return f" ({points[0]:.4g} to {points[-1]:.4g}{'' if evenly_spaced(points) else ', uneven'})"


def _times(data: Dataset) -> str:
    if data.paired:
        return "none: each sample is an input and an output"
    spans = []
    for times in np.unique(data.times, axis=0):
        if len(times) == 1:
            spans.append(f"{times[0]:g}")
        else:
            steps = f"steps of {np.diff(times).mean():.4g}" if evenly_spaced(times) else "uneven steps"
            spans.append(f"{times[0]:g} to {times[-1]:g} in {steps}")
    return _some(list(dict.fromkeys(spans))) + (f" ({data.time_unit})" if data.time_unit else "")


def _column(column: pd.Series) -> str:
    if not pd.api.types.is_numeric_dtype(column):
        return _some([f"{value} ({count})" for value, count in column.value_counts(sort=False).items()])
    low, high = column.min(), column.max()
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"


def _duplicates_and_splits(data: Dataset) -> list[tuple[str, str]]:
    frames = data.source.shape[1]
    frame_values = math.prod(data.source.shape[2:])
    if "fingerprints" not in vars(data) and (3 * len(data) * frame_values > READ_VALUES or len(data) > READ_SAMPLES):
        return [("duplicates", "not counted yet, as the data are large; see .duplicates")]
    groups = twins(enumerate(data.fingerprints))
    qualifier = " in their first, middle and last frames"
    if "duplicates" in vars(data) or sum(map(len, groups)) * frames * frame_values <= READ_VALUES:
        groups = data.duplicates
        qualifier = ""
    copies = sum(len(group) - 1 for group in groups)
    examples = _some(["=".join(map(str, group[:3])) + ("=…" if len(group) > 3 else "") for group in groups])
    found = f"{copies} of {len(data)} samples repeat an earlier one{qualifier}: {examples}" if groups else "none"
    return [("duplicates", found), ("splits", ", ".join(f"{name} {len(data.split(name))}" for name in SPLITS))]


def _thumbnails(data: Dataset, channel: int) -> str:
    """The first, middle and last frame of sample 0: x to the right, y upward, each on its own colour scale."""
    last = data.source.shape[1] - 1
    frames = sorted({0, last // 2, last})
    figures = []
    for frame, field in zip(frames, data.frames(0, frames)[..., channel], strict=True):
        when = ("input", "output")[frame > 0] if data.paired else f"t = {data.times[0, frame]:.4g}"
        figures.append(
            f'<div><img alt="{when}" src="data:image/png;base64,{_png(field)}"><br>{when}<br>'
            f"{np.nanmin(field):.3g} to {np.nanmax(field):.3g}</div>"
        )
    return (
        f"<div>{escape(data.channels[channel])}, sample 0</div>"
        f'<div style="display:flex;gap:0.8em;font-size:smaller;margin:0.2em 0 0.6em">{"".join(figures)}</div>'
    )


def _png(field: np.ndarray) -> str:
    """In the ends and middle of viridis, and transparent where masked."""
    rows = np.ma.masked_invalid(field.T[::-1])
    levels = 255 * ((rows - rows.min()) / (np.ma.ptp(rows) or 1))
    image = ImageOps.colorize(Image.fromarray(levels.filled(0).astype(np.uint8)), "#440154", "#fde725", "#21918c")
    image.putalpha(Image.fromarray(~np.ma.getmaskarray(rows)))
    size = [math.ceil(side * THUMBNAIL_PIXELS / max(field.shape)) for side in field.shape]
    stream = io.BytesIO()
    image.resize(size, Image.Resampling.BOX).save(stream, "png")
    return base64.b64encode(stream.getvalue()).decode()
