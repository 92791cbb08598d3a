"""Opening a model of either kind."""

from pathlib import Path

from pdetext_lib.files import as_path
from pdetext_lib.general.model import SHIPPED, WEIGHTS, GeneralModel
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.storage import load_surrogate


def load_model(
    path: str | Path | None = None, *, device: str | None = None, check_code: bool = True
) -> GeneralModel | Surrogate:
    """The model in a folder; without a path, the one that ships with the package.

    Your own backbone or encoder must be known to `register`. If it was edited since, pass `check_code=False`.
    """
    folder = SHIPPED if path is None else as_path(path)
    if (folder / WEIGHTS).is_file():
        return GeneralModel.load(folder, device)
    return load_surrogate(folder, device, check_code)
