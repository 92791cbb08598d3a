"""The widget that shows the explorer's page, and reports drags and clicks in it."""

import gzip
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from plotly.offline import get_plotlyjs

HERE = Path(__file__).parent


class Canvas(anywidget.AnyWidget):
    _esm = (HERE / "canvas.js").read_text(encoding="utf-8")
    _css = (HERE / "explorer.css").read_text(encoding="utf-8")

    html = traitlets.Unicode().tag(sync=True)
    code = traitlets.Unicode().tag(sync=True)
    status = traitlets.Enum(("current", "busy", "stale"), "busy").tag(sync=True)
    # From the browser: {"text", "dial"} to sweep a number, and with "turns" too, to change it.
    gesture = traitlets.Dict().tag(sync=True)
    # Part of the state, since a kernel that is busy with later cells could not answer a request for it.
    plotly = traitlets.Bytes().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(plotly=_zipped_plotly())
        self.on_msg(self._answer)

    def _answer(self, *ping: Any) -> None:
        self.send("pong")


@cache
def _zipped_plotly() -> bytes:
    return gzip.compress(get_plotlyjs().encode(), compresslevel=3)
