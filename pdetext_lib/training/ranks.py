"""Data parallelism under `torchrun`: each process takes a share of every batch."""

import os
from collections.abc import Iterable

import torch
import torch.distributed as dist
from torch import Tensor

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import choose_device


class Ranks:
    """This process among its peers; alone, every method does nothing."""

    def __init__(self, device: str | None) -> None:
        self.count = int(os.environ.get("WORLD_SIZE", 1)) if dist.is_torchelastic_launched() else 1
        self.device, self.rank = choose_device(device), 0
        if self.count > 1:
            if self.device.type == "cuda":
                self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
                torch.cuda.set_device(self.device)
            if not dist.is_initialized():
                dist.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
            self.rank = dist.get_rank()
        self.first = self.rank == 0

    def share(self, batch_size: int) -> range:
        if batch_size < self.count:
            raise PdeTextError(f"batch_size {batch_size} cannot be shared among {self.count} processes.")
        return range(self.rank, batch_size, self.count)

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        if self.count > 1:
            parts = list(tensors)
            total = torch.cat([part.flatten() for part in parts])
            dist.all_reduce(total)
            for part, summed in zip(parts, total.split([part.numel() for part in parts]), strict=True):
                part.copy_(summed.view_as(part))

    def wait(self) -> None:
        if self.count > 1:
            dist.barrier()
