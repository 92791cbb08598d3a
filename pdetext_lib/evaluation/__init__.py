"""Score models on held-out trajectories, with persistence (predicting no change) beside them."""

from pdetext_lib.evaluation.scores import METRICS
from pdetext_lib.evaluation.tables import evaluate, rollout_errors

__all__ = ["METRICS", "evaluate", "rollout_errors"]
