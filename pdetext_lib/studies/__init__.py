"""Grids of runs, the paper's tables, and what embeddings hold."""

from pdetext_lib.studies.cells import Cell, grid
from pdetext_lib.studies.claims import judge_claims, paper_cells
from pdetext_lib.studies.embeddings import embed
from pdetext_lib.studies.floors import lowest_errors
from pdetext_lib.studies.maps import EmbeddingMap
from pdetext_lib.studies.paper import beside_paper, budget_of, paper_datasets, stored
from pdetext_lib.studies.seeds import summarise
from pdetext_lib.studies.study import Study

__all__ = [
    "Cell",
    "EmbeddingMap",
    "Study",
    "beside_paper",
    "budget_of",
    "embed",
    "grid",
    "judge_claims",
    "lowest_errors",
    "paper_cells",
    "paper_datasets",
    "stored",
    "summarise",
]
