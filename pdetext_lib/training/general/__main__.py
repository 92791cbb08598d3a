"""Retrain the shipped model: python -m pdetext_lib.training.general runs/general --minutes 600"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cyclopts
import torch

from pdetext_lib.general.model import WEIGHTS
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.tensor_files import save_tensors
from pdetext_lib.training.general.calibration import calibrated, trials
from pdetext_lib.training.general.corpus import Corpus, write_part
from pdetext_lib.training.general.loop import Training

ROUND = ("scalar",) * 8 + ("water",) * 6 + ("flow",)  # the files of one round: 672 problems
TRAINING, VALIDATION, CALIBRATION = 1, 2, 3  # the seeds of their problems


def main(
    folder: Path,
    *,
    minutes: float,
    rounds: int = 200,
    head_start: float = 0,
    batch_size: int = 192,
    workers: int = 1,
    device: str | None = None,
) -> None:
    """Solve problems, train on them and calibrate the bound, into `folder`/model. The same command carries on.

    Parameters
    ----------
    minutes: How long to train.
    rounds: The most problems to train on, in rounds of 672. A round takes 160 MB, on disk and on the device.
    head_start: Minutes for which the workers solve problems before the training begins.
    workers: Processes that solve problems beside the training.
    """
    started, chosen = time.monotonic(), choose_device(device)
    torch.set_flush_denormal(True)  # a CPU is many times slower on such tiny numbers
    data = folder / "data"
    data.mkdir(parents=True, exist_ok=True)
    held_out = 1 + rounds // 12
    order = [(VALIDATION, 0), (TRAINING, 0), *((CALIBRATION, number) for number in range(held_out))]
    order += [(TRAINING, number) for number in range(1, rounds)]
    pool = ProcessPoolExecutor(workers, get_context("spawn"), torch.set_num_threads, (1,))
    try:
        jobs = []
        for seed, number in order:
            for place, part in enumerate(ROUND):
                file = number * len(ROUND) + place
                jobs.append(pool.submit(write_part, data, part, file, seed, str(chosen), seed == CALIBRATION))
        for job in jobs[: 2 * len(ROUND)]:
            job.result()
        training = Training(folder, Corpus(data, f"*-{TRAINING}-*.safetensors", chosen), batch_size, seed=0)
        training.warm_up()
        time.sleep(max(0, started + 60 * head_start - time.monotonic()))
        training.run(60 * minutes, Corpus(data, f"*-{VALIDATION}-*.safetensors", chosen))
        for job in jobs[: (2 + held_out) * len(ROUND)]:
            job.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    tried = trials(training.hop, Corpus(data, f"*-{CALIBRATION}-*.safetensors", chosen))
    save_tensors(folder / "trials.safetensors", tried, {})  # what the bound rests on
    parts = torch.nn.ModuleDict({"hop": training.hop, "bound": calibrated(tried["signs"], tried["errors"], seed=0)})
    (folder / "model").mkdir(exist_ok=True)
    notes = training.notes | {"calibration": len(tried["errors"])}
    save_tensors(folder / "model" / WEIGHTS, parts.state_dict(), notes)


if __name__ == "__main__":
    cyclopts.run(main)
