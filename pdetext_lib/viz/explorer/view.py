"""The explorer's controls, wired to a session."""

from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets
import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.viz.explorer import choices, drawing
from pdetext_lib.viz.explorer.canvas import Canvas
from pdetext_lib.viz.explorer.session import Picture, Scene, Session

DEBOUNCE = 0.005  # seconds; it can be this short because a newer key also ends the work begun for an older one
FRAME_MILLISECONDS = 80


class Explorer(widgets.VBox):
    """Get one from `explore`. Its controls can also be set from code, as in `explorer.text.value = "..."`."""

    def __init__(self, models: Mapping[str, Surrogate], initial: Any, text: str | None) -> None:
        self.session = Session(models, initial, self._show, self._outdate)
        narrow = {"layout": {"width": "auto"}, "style": {"description_width": "initial"}}
        self.text = widgets.Textarea(placeholder="Describe a system", rows=2, layout={"width": "auto"})
        self.example = widgets.Dropdown(layout={"width": "130px"})
        self.model = widgets.Dropdown(options=list(models), description="Model", **narrow)
        self.initial = widgets.Dropdown(description="Initial state", **narrow)
        self.extrapolate = widgets.Checkbox(description="Extrapolate", indent=False, layout={"width": "auto"})
        self.pin = widgets.ToggleButton(description="Pin this text", layout={"width": "110px"})
        self.time = widgets.IntSlider(description="Time", readout=False, layout={"flex": "1"}, style=narrow["style"])
        self.play = widgets.Play(interval=FRAME_MILLISECONDS, repeat=True, show_repeat=False)
        self.report, self.canvas = widgets.HTML(), Canvas()
        self._link = widgets.jslink((self.time, "value"), (self.play, "value"))
        self._pinned: str | None = None
        self._fractions, self._adjusting = np.ones(1), False

        switcher = [self.model] if len(models) > 1 else []
        options = [self.example, *switcher, self.initial, self.extrapolate, self.pin]
        rows = widgets.HBox(options, layout={"flex_flow": "row wrap", "grid_gap": "0 12px"})
        clock = widgets.HBox([self.play, self.time])
        super().__init__([self.text, rows, self.report, self.canvas, clock], layout={"max_width": "920px"})

        self._offer()
        self.text.value = self.example.options[1][1] if text is None else text
        self.text.observe(lambda _: self._ask(DEBOUNCE), "value")
        self.example.observe(self._take_example, "value")
        self.pin.observe(self._toggle_pin, "value")
        for control in (self.initial, self.time):
            control.observe(lambda _: self._ask(), "value")
        for control in (self.model, self.extrapolate):
            control.observe(self._switch, "value")

        self.session.ask(self._scene(), self.time.value).result()
        error = self.session.picture and self.session.picture.typed.error
        if error and not isinstance(error, PdeTextError):
            raise error

    def wait(self) -> Picture:
        """Wait for the prediction and the solver, and raise any error on show. For scripts and papermill."""
        picture = self.session.wait()
        for row in filter(None, (picture.typed, picture.pinned)):
            if isinstance(error := row.error or row.solution, Exception):
                raise error
        return picture

    def close(self) -> None:
        if hasattr(self, "session"):  # ipywidgets also closes a widget that could not be made
            self.session.stop()
        super().close()

    def _scene(self) -> Scene:
        return Scene(self.model.value, self.text.value, self.initial.value, self.extrapolate.value, self._pinned)

    def _ask(self, debounce: float = 0) -> None:
        if not self._adjusting:
            self.session.ask(self._scene(), self.time.value, debounce)

    def _offer(self) -> None:
        """The chosen model's examples, states and times, keeping the state and the time where it can."""
        model, state = self.session.models[self.model.value], self.initial.value
        fraction, self._adjusting = self._fractions[self.time.value], True
        self.example.options = [("Examples…", ""), *((f"{text:.110}", text) for text in choices.examples(model))]
        self.example.value = ""
        self.initial.options = names = choices.state_names(model, self.session.own)
        self.initial.value = state if state in names else names[0]
        self._fractions = choices.fractions(model, self.extrapolate.value)
        self.time.max = self.play.max = len(self._fractions) - 1
        # Time 0 would show no prediction at all.
        self.time.value = max(int(abs(self._fractions - fraction).argmin()), int(fraction > 0))
        self.play.value, self._adjusting = self.time.value, False

    def _switch(self, _: Any) -> None:
        self._offer()
        self._ask()

    def _take_example(self, change: Any) -> None:
        if change.new:
            self.text.value, self.example.value = change.new, ""

    def _toggle_pin(self, change: Any) -> None:
        self._pinned = self.text.value if change.new else None
        self.pin.description = "Unpin" if change.new else "Pin this text"
        self._ask()

    def _outdate(self) -> None:
        if self.canvas.status == "current":
            self.canvas.status = "busy"

    def _show(self, picture: Picture) -> None:
        if picture.typed.error:
            self.canvas.status = "stale"
        else:
            self.canvas.draw(drawing.figure(picture))
        self.report.value = drawing.report(picture)
