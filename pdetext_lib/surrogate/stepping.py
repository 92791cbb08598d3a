"""Crossing any time in hops of a network."""

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.surrogate.network import Network
from pdetext_lib.text.encoders.encoder import Features

NO_LEAD = 1e-6  # of a trajectory; less is rounding


@torch.no_grad()
def advance(
    network: Network, states: Tensor, features: Features, leads: np.ndarray, strides: np.ndarray, pieces: int = 1
) -> Tensor:
    """Each state at each of its `leads` (state, time): whole strides, and then what is left in this many `pieces`.

    Times share the whole strides, and never affect one another.
    """
    hops = np.floor(leads / strides[:, None] + NO_LEAD).astype(int)
    rest = leads - hops * strides[:, None]
    condition = network.condition(features, torch.zeros(len(states)))
    fields = torch.empty(*leads.shape, *states.shape[1:])
    for hop in range(hops.max() + 1):
        if hop:
            states = network.hop(states, condition.at(strides * (hops.max(1) >= hop)))
        rows, columns = np.nonzero(hops == hop)
        if not len(rows):
            continue
        last = np.where(rest[rows, columns] > NO_LEAD, rest[rows, columns], 0)
        reached = states[rows]
        for _ in range(pieces):
            reached = network.hop(reached, condition.rows(rows).at(last / pieces))
        fields[rows, columns] = reached.cpu()
    return fields
