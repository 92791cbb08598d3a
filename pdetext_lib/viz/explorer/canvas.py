"""A widget that draws a plotly dictionary.

Plotly's FigureWidget keeps 5 MB of script in every instance's state, which executed notebooks store, and validates
every update in both directions. This one sends the script once for each page, when a browser asks for it.
"""

import base64
import json
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from plotly.offline import get_plotlyjs

HERE = Path(__file__).parent


class Canvas(anywidget.AnyWidget):
    _esm = (HERE / "canvas.js").read_text(encoding="utf-8")
    _css = (HERE / "explorer.css").read_text(encoding="utf-8")

    figure = traitlets.Unicode().tag(sync=True)  # JSON
    status = traitlets.Enum(("current", "busy", "stale"), "busy").tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(lambda *request: self.send("plotly", [get_plotlyjs().encode()]))

    def draw(self, figure: dict[str, Any]) -> None:
        with self.hold_sync():
            self.figure, self.status = json.dumps(figure, default=_typed_array), "current"


def _typed_array(array: np.ndarray) -> dict[str, str]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str[1:], "bdata": data, "shape": ",".join(map(str, array.shape))}
