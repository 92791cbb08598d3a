"""Turns requests into pictures, on two threads of its own, so that asking never waits.

One thread predicts the time on show and hands over every picture, in order. The other runs the solver, then predicts
the remaining times for playing. Both drop their work as soon as the scene changes.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from torch.overrides import TorchFunctionMode

from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.viz.explorer.case import Case
from pdetext_lib.viz.explorer.choices import checked_own_state
from pdetext_lib.workers import sparing_thread

SETTLE = 0.2  # seconds that a scene must last before the background takes it up
CACHED = 32  # cases, and solutions


@dataclass(frozen=True)
class Scene:
    """Everything that the user chooses but the time."""

    model: str
    text: str
    initial: str
    extrapolate: bool = False
    pinned: str | None = None


@dataclass(frozen=True)
class Row:
    """What is known of one text. `case` is None if it could not be read."""

    case: Case | None
    error: Exception | None = None
    solution: np.ndarray | Exception | None = None  # None until the solver has finished


@dataclass(frozen=True)
class Picture:
    scene: Scene
    step: int
    typed: Row
    pinned: Row | None = None


class Superseded(BaseException):
    """Passes through any handler of errors in the work that it ends."""


class Interruptible(TorchFunctionMode):
    """Ends this thread's work at its next torch call once it is no longer wanted."""

    def __init__(self, wanted: Callable[[], bool]) -> None:
        super().__init__()
        self.wanted = wanted

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self.wanted():
            raise Superseded
        return func(*args, **kwargs or {})


class Session:
    """`show` gets each picture, and `outdate` is told when the last one no longer matches the scene."""

    def __init__(
        self, models: Mapping[str, Surrogate], own: Any, show: Callable[[Picture], None], outdate: Callable[[], None]
    ) -> None:
        self.models, self.own, self._show, self._outdate = models, checked_own_state(models, own), show, outdate
        self.picture: Picture | None = None
        self._scene: Scene | None = None
        self._step = self._ticket = 0
        self._lock = threading.RLock()
        self._foreground, self._background = sparing_thread(), sparing_thread()
        self._case = lru_cache(CACHED)(self._new_case)
        self._solutions: dict[Any, np.ndarray | Exception] = {}

    def ask(self, scene: Scene, step: int, debounce: float = 0) -> Future:
        with self._lock:
            if scene != self._scene:
                self._outdate()
            self._scene, self._step, self._ticket = scene, step, self._ticket + 1
            return self._foreground.submit(self._draw, scene, step, self._ticket, time.monotonic() + debounce)

    def wait(self) -> Picture:
        """The picture for the latest request, once the solver has finished too."""
        for thread in (self._foreground, self._background, self._foreground):
            thread.submit(int).result()
        assert self.picture
        return self.picture

    def stop(self) -> None:
        with self._lock:
            self._scene = None

    def _draw(self, scene: Scene, step: int, ticket: int, due: float) -> None:
        time.sleep(max(0, due - time.monotonic()))
        if ticket != self._ticket:
            return
        with self._while_current(scene):
            texts = [scene.text] if scene.pinned is None else [scene.text, scene.pinned]
            rows = [self._row(scene, text, step) for text in texts]
            self._publish(Picture(scene, step, *rows))
            if not rows[0].error:
                cases = [row.case for row in rows if row.case and not row.error]
                self._background.submit(self._complete, scene, cases, time.monotonic() + SETTLE)

    def _row(self, scene: Scene, text: str, step: int) -> Row:
        case = None
        try:
            case = self._case(scene.model, text, scene.initial, scene.extrapolate)
            case.predict([0, step])
        except Exception as error:  # on this thread, no one else would see it
            return Row(case, error)
        return Row(case, None, self._solutions.get(case.problem))

    def _new_case(self, model: str, text: str, initial: str, extrapolate: bool) -> Case:
        return Case(self.models[model], text, initial, self.own, extrapolate)

    def _publish(self, picture: Picture) -> None:
        with self._lock:
            if picture.scene != self._scene:
                return
            self.picture = picture
            try:
                self._show(picture)
            except Exception as error:
                self.picture = replace(picture, typed=Row(None, error), pinned=None)
                self._show(self.picture)

    def _complete(self, scene: Scene, cases: list[Case], due: float) -> None:
        unsolved = [case for case in cases if case.system and case.problem not in self._solutions]
        unfilmed = [case for case in cases if not case.filmed]
        if scene != self._scene or not (unsolved or unfilmed):
            return
        time.sleep(max(0, due - time.monotonic()))
        with contextlib.suppress(Superseded), Interruptible(lambda: scene == self._scene):
            for work, pending in ((self._solve, unsolved), (Case.film, unfilmed)):
                for case in pending:
                    if scene == self._scene:
                        work(case)
                        self._redraw(scene)

    def _solve(self, case: Case) -> None:
        try:
            self._solutions[case.problem] = case.solve()
        except Exception as error:
            self._solutions[case.problem] = error
        if len(self._solutions) > CACHED:
            del self._solutions[next(iter(self._solutions))]

    def _redraw(self, scene: Scene) -> None:
        with self._lock:
            if scene == self._scene:
                self.ask(scene, self._step)

    @contextlib.contextmanager
    def _while_current(self, scene: Scene) -> Iterator[None]:
        """Ends this thread's work before the model's next hop, which costs far less than `Interruptible`."""
        thread = threading.get_ident()

        def check(*_: Any) -> None:
            if threading.get_ident() == thread and scene != self._scene:
                raise Superseded

        with contextlib.suppress(Superseded), self.models[scene.model].network.register_forward_pre_hook(check):
            yield
