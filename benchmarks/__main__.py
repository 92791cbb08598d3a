"""Print each speed figure beside its peer or baseline, with peak memory: python -m benchmarks [section ...]

The peers come with: pip install ".[all,peers]"
"""

import importlib
import multiprocessing
import resource
import sys

SECTIONS = {
    "whole_problems": "solvers",
    "linear": "solvers",
    "heat": "solvers",
    "burgers": "solvers",
    "navier_stokes": "solvers",
    "shallow_water": "solvers",
    "accuracy": "solvers",
    "scaling": "scale",
    "large_file": "scale",
    "training_step": "learning",
    "against_fno": "learning",
    "prediction": "latency",
    "start_up": "latency",
}


def run(section: str) -> None:
    getattr(importlib.import_module(f"benchmarks.{SECTIONS[section]}"), section)()
    print(f"[{section}] peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB", flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"Unknown sections {sorted(unknown)}. Choose from: {', '.join(SECTIONS)}.")
    for name in sys.argv[1:] or SECTIONS:
        process = multiprocessing.get_context("fork").Process(target=run, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"The section {name} failed.")
