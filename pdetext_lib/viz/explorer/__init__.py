"""The live explorer.

`case` poses a text, `frames` keeps what is known of it, and `session` finds that out on threads of its own. `drawing`
turns the result into a page for `canvas`, and `script` into Python. `view` holds the controls.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pdetext_lib.errors import PdeTextError, require
from pdetext_lib.loading import load_model
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.problems.problem import Problem
from pdetext_lib.viz.curves import by_name
from pdetext_lib.viz.explorer.choices import Model, checked_own_state, random_state

if TYPE_CHECKING:
    from pdetext_lib.viz.explorer.view import Explorer

__all__ = ["explore", "random_state"]


def explore(
    model: Model | Mapping[str, Model] | None = None, initial: Any = None, text: str | Problem | None = None
) -> Explorer:
    """A widget: type a problem, and see how it was read, the model's prediction and the solver's answer.

    model: a model, a dict of them by name to switch between, or by default the shipped one.
    initial: your own state, as an array or a function of (x, y). Needed where the model's equation has no solver.
    text: the description, or the `Problem`, to start with.
    """
    for module in ("anywidget", "ipywidgets", "jinja2", "latex2mathml", "plotly"):
        require(module, "notebooks")
    from pdetext_lib.viz.explorer.script import Names
    from pdetext_lib.viz.explorer.view import Explorer

    if isinstance(text, Problem):
        text = describe(text)
    if not isinstance(text, str | None):
        raise PdeTextError(f"text must be one description, not {type(text).__name__}.")
    models = by_name(load_model() if model is None else model, Model, "a model from train or load_model")
    return Explorer(models, checked_own_state(models, initial), text, Names.of(model, initial))
