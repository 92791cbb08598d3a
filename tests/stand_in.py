"""A model for tests of the explorer, whose answers and refusals are known."""

import pdetext_lib as pt


class StandIn:
    """The solver on a coarse grid, times 1.02. Above a diffusivity of 0.5 it declines, or else blows up."""

    read = staticmethod(pt.read)

    def predict(self, text, initial=None, time=None, *, extrapolate=False, grid=64):
        problem = pt.read(text).problem if isinstance(text, str) else text
        is_far = problem.to_row().get("diffusivity", 0) > 0.5 and problem.time != "steady"
        if is_far and not extrapolate:
            raise pt.PdeTextError("The error bound is large. Pass extrapolate=True to try it anyway.")
        times = None if problem.time == "steady" else problem.time if time is None else time
        fields = pt.solve(problem, initial, times=times, resolution=grid, grid=32) * (1e12 if is_far else 1.02)
        return (fields if isinstance(time, list) else fields[-1]).assign_attrs(error_bound=0.05, assumed="")
