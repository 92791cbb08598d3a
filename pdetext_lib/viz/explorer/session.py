"""Turns requests into pictures, on two threads of its own, so that asking never waits.

The foreground reads the latest text, predicts the time on show and hands over every picture, in order. The background
does one slow job at a time: a solve, a sweep, or all the times for playing. It stands still while the foreground works
on a new scene, and then goes on only if the new picture still needs that job.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from torch.overrides import TorchFunctionMode

from pdetext_lib.viz.explorer.case import Case, Cases
from pdetext_lib.viz.explorer.choices import Model, fractions
from pdetext_lib.viz.explorer.dials import SWEEP, dials_of
from pdetext_lib.viz.explorer.frames import Frame, Frames
from pdetext_lib.workers import sparing_thread

SETTLE = 0.15  # seconds that a prediction stands before the background starts: the next key usually comes sooner
LONGEST_PAUSE = 2.0  # seconds, in case the foreground waits for a lock that the background holds


@dataclass(frozen=True)
class Scene:
    """Everything that the user chooses but the time."""

    model: str
    text: str
    initial: str
    extrapolate: bool = False
    pinned: str | None = None
    swept: int | None = None  # which of the text's dials


@dataclass(frozen=True)
class Row:
    """What is known of one text at one time. If it could not be read, there is no case, and `fault` says why."""

    text: str
    case: Case | None = None
    fault: Exception | None = None
    time: float = 0.0
    predicted: Frame | Exception | None = None
    solved: Frame | Exception | None = None  # None until the solver has finished

    @property
    def errors(self) -> list[Exception]:
        return [part for part in (self.fault, self.predicted, self.solved) if isinstance(part, Exception)]


@dataclass(frozen=True)
class Picture:
    scene: Scene
    step: int
    typed: Row
    pinned: Row | None = None
    strip: tuple[Row, ...] = ()  # as much of the sweep as is done


class Job(NamedTuple):
    function: Callable[[Any], None]
    argument: Any


class Superseded(BaseException):
    """Passes through any handler of errors in the work that it ends."""


class Interruptible(TorchFunctionMode):
    """Calls `check` before each of this thread's torch calls."""

    def __init__(self, check: Callable[[], None]) -> None:
        super().__init__()
        self.check = check

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.check()
        return func(*args, **kwargs or {})


class Session:
    """`show` gets each picture, and whether it is still of the latest scene."""

    def __init__(self, models: Mapping[str, Model], own: Any, show: Callable[[Picture, bool], None]) -> None:
        self.models, self.cases, self._show = models, Cases(own), show
        self.picture: Picture | None = None
        self.changed = threading.Condition()  # guards everything below
        self._scene: Scene | None = None
        self._step = 0
        self._asked = self._answered = 0
        self._playing = False  # whether the time has been moved in this scene
        self._jobs: list[Job] = []
        self._due = 0.0
        self._strips: dict[Scene, tuple[Row, ...]] = {}
        self._foreground, self._background = sparing_thread(), sparing_thread()

    def ask(self, scene: Scene, step: int) -> Future:
        with self.changed:
            self._playing = scene == self._scene and (self._playing or step != self._step)
            self._scene, self._step = scene, step
            self._asked += 1
            return self._foreground.submit(self._draw, scene, step, self._asked)

    def wait(self) -> Picture:
        """The picture for the latest request, once the background has finished too."""
        with self.changed:
            self.changed.wait_for(lambda: self._answered == self._asked and not self._jobs)
        assert self.picture
        return self.picture

    def stop(self) -> None:
        with self.changed:
            self._scene, self._jobs, self._answered = None, [], self._asked
            self.changed.notify_all()

    def _draw(self, scene: Scene, step: int, request: int) -> None:
        if request != self._asked:
            return
        is_new = not self.picture or self.picture.scene != scene
        typed = self._row(scene, scene.text, step, retry=is_new)
        pinned = None if scene.pinned is None else self._row(scene, scene.pinned, step)
        with self.changed:
            if self._scene is None:
                return
            self.picture = Picture(scene, step, typed, pinned, self._strips.get(scene, ()))
            self._jobs = list(self._jobs_for(self.picture))
            if is_new and isinstance(typed.predicted, Frame):
                self._due = time.monotonic() + SETTLE
            self._answered = request
            self.changed.notify_all()
            self._publish(self.picture)
        self._background.submit(self._work)

    def _row(self, scene: Scene, text: str, step: int, retry: bool = False) -> Row:
        try:
            case = self.cases.get(self.models[scene.model], text, scene.initial, scene.extrapolate)
        except Exception as error:  # on this thread, no one else would see it
            return Row(text, fault=error)
        now = case.times[step].item()
        if retry:  # a download may have failed
            case.predictions.forget_error(now)
        solved = case.solution.known.get(now) if case.solution else None
        return Row(text, case, None, now, case.predictions.at(now), solved)

    def _publish(self, picture: Picture) -> None:
        try:
            self._show(picture, picture.scene == self._scene)
        except Exception as error:
            self.picture = Picture(picture.scene, picture.step, Row(picture.scene.text, fault=error))
            self._show(self.picture, True)

    def _jobs_for(self, picture: Picture) -> Iterator[Job]:
        for row in (picture.typed, picture.pinned):
            if not row or not row.case:
                continue
            times = tuple(dict.fromkeys(row.case.times.tolist()))
            for frames, shown in ((row.case.solution, row.solved), (row.case.predictions, row.predicted)):
                if frames and self._playing and times not in frames.tried:
                    yield Job(frames.compute, times)
                elif frames and shown is None:
                    yield Job(frames.compute, (row.time,))
        if len(picture.strip) < len(swept_texts(picture)):
            yield Job(self._sweep, (picture.scene, swept_texts(picture)[len(picture.strip)]))

    def _work(self) -> None:
        time.sleep(max(0, self._due - time.monotonic()))
        with self.changed:
            if not self._jobs or time.monotonic() < self._due:
                return
            job = self._jobs[0]
        with contextlib.suppress(Superseded), Interruptible(lambda: self._check(job)):
            self._check(job)
            job.function(job.argument)
            with self.changed:
                self._jobs = [other for other in self._jobs if other != job]
                if self._scene:
                    self.ask(self._scene, self._step)

    def _check(self, job: Job) -> None:
        with self.changed:
            self.changed.wait_for(self._is_up_to_date, LONGEST_PAUSE)
            if job not in self._jobs:
                raise Superseded

    def _is_up_to_date(self) -> bool:
        return not self._scene or bool(self.picture and self.picture.scene == self._scene)

    def _sweep(self, argument: tuple[Scene, str]) -> None:
        """Add one text to the strip, at its own final time. Where the model declines, the solver answers."""
        scene, text = argument
        last = len(fractions(self.models[scene.model], extrapolate=False)) - 1
        row = self._row(scene, text, last)
        if isinstance(row.predicted, Exception) and row.case and isinstance(row.case.solution, Frames):
            row = replace(row, solved=row.case.solution.at(row.time))
        self._strips = {scene: (*self._strips.get(scene, ()), row)}


def swept_texts(picture: Picture) -> list[str]:
    case, index = picture.typed.case, picture.scene.swept
    if not case or index is None:
        return []
    dials = dials_of(case.text, case.reading)
    return [dials[index].turned(turns) for turns in SWEEP] if index < len(dials) else []
