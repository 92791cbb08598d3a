"""One text under one model and initial state, with whatever has been predicted of it so far."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from pdetext_lib.equations import family_of
from pdetext_lib.equations.solving import solve
from pdetext_lib.errors import PdeTextError
from pdetext_lib.surrogate.model import UNREAD, Surrogate
from pdetext_lib.surrogate.stated import shifted, stated_state, stated_time
from pdetext_lib.text.reader import Reading
from pdetext_lib.viz.explorer.choices import DEFAULT, OWN, drawn_state, fractions


class Case:
    """Fields are (x, y, channel), and a step is an index into `times`."""

    def __init__(self, model: Surrogate, text: str, state_name: str, own: Any, extrapolate: bool) -> None:
        self.model, self.text, self.extrapolate = model, text, extrapolate
        reading = model.reading_of(text) if model.reader else None
        self.reading = reading if reading and UNREAD not in reading.assumed else None
        self.values = model.assume(reading) if reading else {"equation": next(iter(model.scopes))}
        self.system = model.solvable(self.values) if self.reading else None
        equation = self.values["equation"]
        self.scope = model.scopes[equation]
        reading = reading or Reading(text, self.values)
        self.shift = self.scope.shift_to(reading.domain)
        self.initial = own if state_name == OWN else drawn_state(model, equation, state_name)
        if state_name == DEFAULT and (reading.initial is not None or "initial" in reading.gaps):
            self.initial = stated_state(reading)
        elif state_name != OWN:
            self.initial = shifted(self.initial, (-self.shift[0], -self.shift[1]))
        shares = fractions(model, extrapolate)
        duration = stated_time([reading], [self.scope])
        self.times = shares * (self.scope.horizon if reading.time is None else duration / shares[-1])
        self.frames: dict[int, np.ndarray] = {}
        self.filmed = False
        # Equal for all wordings and models that pose the solver the same problem.
        self.problem = (
            frozenset(self.values.items()),
            state_name,
            (reading.domain, reading.initial),
            model.shape,
            self.times.tobytes(),
        )

    def predict(self, steps: Iterable[int]) -> None:
        if missing := sorted(set(steps) - set(self.frames)):
            fields = self.model.predict(self.text, self.initial, self.times[missing], extrapolate=self.extrapolate)
            self.frames.update(zip(missing, fields.values.reshape(-1, *self.model.shape), strict=True))

    def film(self) -> None:
        """Predict every time at once, for playing. A time that fails reports its error when it is shown."""
        with suppress(PdeTextError):
            self.predict(range(len(self.times)))
        self.filmed = True

    def solve(self) -> np.ndarray:
        assert self.system
        grid = family_of(self.system).suite_grid  # the truth that the model learned
        initial = shifted(self.initial, self.shift)
        solution = solve(self.system, initial, times=self.times, resolution=self.model.shape[:2], grid=grid)
        return solution.values.reshape(-1, *self.model.shape)
