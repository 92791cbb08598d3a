"""The `pdetext` command: a thin layer over the library."""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from cyclopts import App

import pdetext_lib as pt
from pdetext_lib.files import write_whole, writing

app = App(name="pdetext", help="Text-conditioned neural surrogates of 2D physical systems.", version_flags=[])
PACKAGE = Path(__file__).parent


@app.command
def notebooks(folder: Path) -> None:
    """Copy the notebooks into a folder, ready to run."""
    sources = [*PACKAGE.glob("notebooks/*.ipynb")] or [*PACKAGE.parent.glob("notebooks/*.ipynb")]  # a wheel, or a clone
    targets = {source: folder / source.name for source in sources}
    if edited := [str(new) for old, new in targets.items() if new.exists() and new.read_bytes() != old.read_bytes()]:
        raise pt.PdeTextError(f"Copying would overwrite {', '.join(edited)}. Choose another folder.")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for source, target in targets.items():
            shutil.copyfile(source, target)
    print(f"Copied {len(sources)} notebooks to {folder}")


@app.command
def generate(path: Path, *, suite: str = "paper", equations: str = "", samples: int = 1000, seed: int = 0) -> None:
    """Simulate trajectories into a store.

    Parameters
    ----------
    equations: Names separated by commas; by default, all four.
    samples: Trajectories of each equation.
    """
    print(
        pt.generate(suite, [name.strip() for name in equations.split(",")] if equations else None, samples, seed, path)
    )


@app.command
def train(
    data: Path,
    path: Path,
    *,
    model: str | None = None,
    encoder: str | None = None,
    task: str | None = None,
    steps: int = 1000,
    seed: int = 0,
    detail: str = "BCQ",
    batch_size: int = 16,
    start_from: Path | None = None,
) -> None:
    """Train on a dataset, into a folder."""
    options: dict[str, Any] = {"detail": detail, "batch_size": batch_size, "start_from": start_from}
    print(pt.train(pt.load_data(data), model, encoder, task, steps, seed, path, **options))


@app.command
def evaluate(
    data: Path,
    *,
    model: Path | None = None,
    split: str = "test",
    metric: str | None = None,
    extrapolate: bool = False,
    unfinished: bool = False,
) -> None:
    """Print a model's errors on a dataset; by default, the shipped model's."""
    options: dict[str, Any] = {"split": split, "metric": metric, "extrapolate": extrapolate, "unfinished": unfinished}
    print(pt.evaluate(pt.load_model(model), pt.load_data(data), **options).to_string(index=False))


@app.command
def predict(
    text: str,
    out: Path,
    *,
    model: Path | None = None,
    initial: Path | None = None,
    time: float | None = None,
    extrapolate: bool = False,
) -> None:
    """Predict a field from a description, into a new netCDF file.

    Parameters
    ----------
    initial: A .npy or netCDF file with the initial state; by default the text's, or else the usual one.
    """
    _check_new(out)
    _write(out, pt.load_model(model).predict(text, _state(initial) if initial else None, time, extrapolate=extrapolate))


@app.command
def solve(
    text: str, out: Path, *, initial: Path | None = None, time: float | None = None, resolution: int = 64
) -> None:
    """Solve the problem that a text states, into a new netCDF file.

    Parameters
    ----------
    initial: A .npy or netCDF file with the initial state, in place of the text's.
    time: The final time, in place of the text's.
    """
    _check_new(out)
    _write(out, pt.solve(text, _state(initial) if initial else None, time=time, resolution=resolution))


def _check_new(out: Path) -> None:
    if out.exists() or out.suffix.lower() != ".nc":
        raise pt.PdeTextError(f"{out} must be a new file whose name ends in .nc.")


def _write(out: Path, field: xr.DataArray) -> None:
    write_whole(out, field.to_netcdf(engine="h5netcdf"))
    print(f"Wrote {out}:", ", ".join(f"{name}={value}" for name, value in field.attrs.items() if value != ""))


def _state(path: Path) -> Any:
    try:
        return xr.load_dataarray(path) if path.suffix.lower() == ".nc" else np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise pt.PdeTextError(f"{path} is not a readable .npy array or netCDF file of one field: {error}") from error


def main() -> None:
    try:
        app()
    except pt.PdeTextError as error:
        sys.exit(f"pdetext: {error}")
