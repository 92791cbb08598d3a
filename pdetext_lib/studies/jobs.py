"""Training and scoring one cell, in whichever process it lands, and the record that this leaves."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError
from pdetext_lib.evaluation import evaluate, rollout_errors
from pdetext_lib.files import LOCK, check_settings, write_whole, writing
from pdetext_lib.numerics.turns import turn
from pdetext_lib.studies.cells import Cell
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.training.assembly import code_digests
from pdetext_lib.training.train import train

FINISHED, FAILED, NOT_RUN = "finished", "failed", "not run"


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class CellJob:
    cell: Cell
    data: Dataset
    data_digests: dict[str, str]
    home: Path
    scoring: dict[str, Any]  # `evaluate`'s samples and metric
    parent: CellJob | None

    @property
    def file(self) -> Path:
        return self.home / f"{self.cell.name}.scores.json"

    def digests(self) -> dict[str, Any]:
        own = self.data_digests | code_digests(self.cell)
        return own | {"pretraining": self.parent.digests() if self.parent else None}

    def record(self) -> dict[str, Any]:
        """How the run ended. Without a sound record, a trained run only has to be scored again."""
        try:
            record = json.loads(self.file.read_bytes())
            status, digests, scoring = record["status"], record["digests"], record["scoring"]
        except OSError, ValueError, KeyError, TypeError:
            return {"status": NOT_RUN}
        current = self.digests()
        if status == FINISHED:
            check_settings(self.home / self.cell.name, digests, current)
        return record if (digests, scoring) == (current, self.scoring) else {"status": NOT_RUN}

    def run(self, deadline: float) -> None:
        """Leaves a record, unless `deadline` (by `time.time`) comes first; then the checkpoint is kept."""
        # Dask may reschedule a run whose first worker is cut off but still training. Wait for that, and reuse it.
        lock = FileLock(self.home / f"{LOCK}-{self.cell.name}")
        with writing(self.file), lock, turn():
            if time.time() > deadline or self.record()["status"] == FINISHED:
                return
            try:
                outcome = self._scored(self._trained(deadline))
            except OutOfTime:
                return
            except Exception as error:
                self.fail(error)
            else:
                self._write(status=FINISHED, **outcome)

    def fail(self, error: Exception) -> None:
        self._write(status=FAILED, error=f"{type(error).__name__}: {error}")

    def _trained(self, deadline: float) -> Surrogate:
        def watch(history: pd.DataFrame) -> None:
            if time.time() > deadline and history["step"].iloc[-1] < self.cell.steps:
                raise OutOfTime

        if self.parent and self.parent.record()["status"] != FINISHED:
            raise PdeTextError(f"Its pretraining, {self.parent.cell.name}, did not finish.")
        options = {name: value for name, value in asdict(self.cell).items() if name not in ("data", "pretrain")}
        start_from = self.home / self.parent.cell.name if self.parent else None
        path = self.home / self.cell.name
        return train(self.data, **options, path=path, start_from=start_from, progress=False, watch=watch)

    def _scored(self, model: Surrogate) -> dict[str, Any]:
        steps_forward = "rollout" in model.task.measures
        scoring = self.scoring if steps_forward else self.scoring | {"samples": None}
        scores = evaluate(model, self.data, **scoring).rename(columns={"task": "measure"})
        curves = rollout_errors(model, self.data, **scoring) if steps_forward else pd.DataFrame()
        budget = {
            "learning_rate": model.settings.learning_rate,
            "train_samples": len(self.data.split("train")),
            "weights": sum(weight.numel() for weight in model.network.parameters()),
            "seconds": round(model.history["seconds"].iloc[-1], 1),
            "hardware": model.notes["hardware"],
        }
        return {"budget": budget, "scores": scores.to_dict("records"), "curves": curves.to_dict("records")}

    def _write(self, **outcome: Any) -> None:
        record = {"config": self.cell.config, "digests": self.digests(), "scoring": self.scoring} | outcome
        write_whole(self.file, json.dumps(record).encode())
