"""The live explorer. `choices`, `case` and `session` are its logic; `drawing`, `canvas` and `view` show it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import Problem
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.storage import load_model
from pdetext_lib.viz.curves import by_name

if TYPE_CHECKING:
    from pdetext_lib.viz.explorer.view import Explorer


def explore(
    model: Surrogate | Mapping[str, Surrogate] | None = None, initial: Any = None, text: str | Problem | None = None
) -> Explorer:
    """A widget: type a description, and see the prediction beside the solver's answer.

    model: a model, a dict of them by name to switch between, or by default the shipped one.
    initial: your own state, as an array or a function of (x, y). Needed where the model's equation has no solver.
    text: the description, or the `Problem`, to start with.
    """
    for module in ("anywidget", "ipywidgets", "plotly"):
        require(module, "notebooks")
    from pdetext_lib.viz.explorer.view import Explorer

    if isinstance(text, Problem):
        text = describe(text)
    if not isinstance(text, str | None):
        raise PdeTextError(f"text must be one description, not {type(text).__name__}.")
    models = by_name(load_model() if model is None else model, Surrogate, "a model from train or load_model")
    return Explorer(models, initial, text)
