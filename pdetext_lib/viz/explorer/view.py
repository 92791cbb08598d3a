"""The explorer's controls, wired to a session."""

from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets
import numpy as np

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.viz.explorer import choices
from pdetext_lib.viz.explorer.canvas import Canvas
from pdetext_lib.viz.explorer.choices import Model
from pdetext_lib.viz.explorer.dials import Dial, dials_of
from pdetext_lib.viz.explorer.drawing import page
from pdetext_lib.viz.explorer.script import Names, script
from pdetext_lib.viz.explorer.session import Picture, Row, Scene, Session

FRAME_MILLISECONDS = 80
NARROW = {"layout": {"width": "auto"}, "style": {"description_width": "initial"}}
HINT = "Drag a number to change it; click it to sweep it."


class Explorer(widgets.VBox):
    """Get one from `explore`. Its controls can also be set from code, as in `explorer.text.value = "..."`."""

    def __init__(self, models: Mapping[str, Model], initial: Any, text: str | None, names: Names) -> None:
        self.session = Session(models, initial, self._show)
        self.text = widgets.Textarea(placeholder="Describe a problem", rows=2, layout={"width": "auto"})
        self.example = widgets.Dropdown(layout={"width": "110px"})
        self.model = widgets.Dropdown(options=list(models), description="Model", **NARROW)
        self.initial = widgets.Dropdown(description="Initial state", **NARROW)
        self.extrapolate = widgets.Checkbox(description="Extrapolate", indent=False, layout={"width": "auto"})
        self.pin = widgets.ToggleButton(description="Pin this text", layout={"width": "100px"})
        self.time = widgets.IntSlider(description="Time", readout=False, layout={"flex": "1"}, style=NARROW["style"])
        self.play = widgets.Play(interval=FRAME_MILLISECONDS, repeat=True, show_repeat=False)
        self.canvas = Canvas()
        self._link = widgets.jslink((self.time, "value"), (self.play, "value"))
        self._names = names
        self._pinned: str | None = None
        self._swept: int | None = None
        self._last_read: Row | None = None
        self._dragged: tuple[str, list[Dial]] = ("", [])
        self._fractions, self._adjusting = np.ones(1), False

        switcher = [self.model] if len(models) > 1 else []
        hint = widgets.Label(HINT, style={"font_size": "11px", "text_color": "grey"}, layout={"flex": "1 1 0"})
        options = [self.example, *switcher, self.initial, self.extrapolate, self.pin, hint]
        controls = widgets.HBox(options, layout={"flex_flow": "row wrap", "grid_gap": "0 8px"})
        clock = widgets.HBox([self.play, self.time], layout={"padding": "0 120px 0 0"})
        super().__init__([self.text, controls, self.canvas, clock], layout={"max_width": "1100px"})
        self.add_class("pdetext-explorer")

        self._offer()
        self.text.value = self.example.options[1][1] if text is None else text
        self.example.observe(self._take_example, "value")
        self.pin.observe(self._toggle_pin, "value")
        self.canvas.observe(self._take_gesture, "gesture")
        for control in (self.text, self.initial, self.time):
            control.observe(self._ask, "value")
        for control in (self.model, self.extrapolate):
            control.observe(self._switch, "value")

        self.session.ask(self._scene(), self.time.value).result()
        assert self.session.picture
        for error in self.session.picture.typed.errors:
            if not isinstance(error, PdeTextError):
                raise error

    @property
    def code(self) -> str:
        """The Python that draws what is on show."""
        return script(self.session.wait(), self._names)

    def sweep(self, number: str | None) -> None:
        """Sweep the first number that is written so in the text, as a click on it does. None ends the sweep."""
        written = [dial.written(0) for dial in dials_of(self.text.value, None)]
        self._swept = None if number is None else written.index(check_choice("number in the text", number, written))
        self._ask()

    def wait(self) -> Picture:
        """Wait for the prediction and the solver, and raise any error on show. For scripts and papermill."""
        picture = self.session.wait()
        for row in (picture.typed, picture.pinned):
            if row and row.errors:
                raise row.errors[0]
        return picture

    def close(self) -> None:
        if hasattr(self, "session"):  # ipywidgets also closes a widget that could not be made
            self.session.stop()
        super().close()

    def _scene(self) -> Scene:
        chosen = self.model.value, self.text.value, self.initial.value, self.extrapolate.value
        return Scene(*chosen, self._pinned, self._swept)

    def _ask(self, _: Any = None) -> None:
        if self._adjusting:
            return
        with self.session.changed:
            if self.canvas.status == "current" and self.session.picture and self.session.picture.scene != self._scene():
                self.canvas.status = "busy"
            self.session.ask(self._scene(), self.time.value)

    def _offer(self) -> None:
        """The chosen model's examples, states and times, keeping the state and the time where it can."""
        model, state = self.session.models[self.model.value], self.initial.value
        fraction, self._adjusting = self._fractions[self.time.value], True
        self.example.options = [("Examples…", ""), *choices.examples(model).items()]
        self.example.value = ""
        self.initial.options = names = choices.state_names(model, self.session.cases.own)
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
            self._swept = None
            self.text.value, self.example.value = change.new, ""
            self._ask()

    def _toggle_pin(self, change: Any) -> None:
        self._pinned = self.text.value if change.new else None
        self.pin.description = "Unpin" if change.new else "Pin this text"
        self._ask()

    def _take_gesture(self, change: Any) -> None:
        """A gesture names the text in which it began. That is read once, since a drag soon outdates it."""
        text, index, shown = change.new["text"], change.new["dial"], self._last_read
        if text != self._dragged[0]:
            if text != self.text.value or not (shown and shown.case and shown.text == text):
                return
            self._dragged = text, dials_of(text, shown.case.reading)
        if "turns" in change.new:
            self.text.value = self._dragged[1][index].turned(change.new["turns"])
        else:
            self._swept = None if self._swept == index else index
            self._ask()

    def _show(self, picture: Picture, is_latest: bool) -> None:
        html, code = page(picture, self._last_read), script(picture, self._names)
        self._last_read = picture.typed if picture.typed.case else self._last_read
        with self.canvas.hold_sync():
            self.canvas.html, self.canvas.code = html, code
            self.canvas.status = "busy" if not is_latest else "current" if picture.typed.case else "stale"
