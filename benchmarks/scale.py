"""Time and memory as the job grows."""

import resource
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

import pdetext_lib as pt


def peak() -> str:
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB"


def scaling() -> None:
    pt.generate("varied", samples=1, progress=False)
    for equations, counts in ((None, (2, 20)), (["heat"], (100, 1000))):
        for samples in counts:
            start = time.perf_counter()
            pt.generate("varied", equations, samples, seed=5, progress=False)
            print(
                f"Generate {samples} of {equations or 'each equation'}: {time.perf_counter() - start:.3g} s, {peak()}"
            )


def large_file() -> None:
    frames = pt.solve(pt.ShallowWater(), resolution=128, grid=128).values[..., None]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.h5"
        with h5py.File(path, "w") as file:
            for sample in range(1520):
                file[f"{sample:04}/data"] = frames * np.float32(1 + sample / 2000)
                for axis, size in (("x", 128), ("y", 128), ("t", 101)):
                    file[f"{sample:04}/grid/{axis}"] = np.linspace(0, 1, size)
        pt.train(pt.load_data(path), encoder="none", task="fixed_future", steps=20, progress=False)
        print(f"Train on a {path.stat().st_size / 1e9:.3g} GB file: {peak()}")
