"""Describe a 2D physical system in plain English; a neural surrogate predicts how it evolves."""

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.data.generate import generate
from pdetext_lib.data.holding_out import hold_out
from pdetext_lib.data.joining import concat
from pdetext_lib.data.load import load_data
from pdetext_lib.equations.burgers import Burgers
from pdetext_lib.equations.custom import Equation
from pdetext_lib.equations.heat import Heat
from pdetext_lib.equations.navier_stokes import NavierStokes
from pdetext_lib.equations.ranges import Range
from pdetext_lib.equations.shallow_water import ShallowWater
from pdetext_lib.errors import PdeTextError
from pdetext_lib.evaluation import evaluate, rollout_errors
from pdetext_lib.general.model import GeneralModel
from pdetext_lib.loading import load_model
from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.problems.descriptions import DETAILS, describe
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import (
    Advection,
    Diffusion,
    Forcing,
    Gravity,
    Reaction,
    SelfAdvection,
    Source,
    Viscosity,
)
from pdetext_lib.problems.walls import Dirichlet, Neumann, Periodic, Reflecting, Robin
from pdetext_lib.profiles import notebook_profile
from pdetext_lib.studies import Study, grid
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.registry import register
from pdetext_lib.text.encoders.encoder import Corpus, Description, Encoder
from pdetext_lib.text.reader import read
from pdetext_lib.text.solving import solve
from pdetext_lib.training.train import train
from pdetext_lib.viz.curves import live_loss, plot_loss, plot_rollout, plot_scores
from pdetext_lib.viz.explorer import explore
from pdetext_lib.viz.fields import plot, plot_comparison
from pdetext_lib.viz.reports import latex_table, plot_study

__all__ = [
    "DETAILS",
    "Advection",
    "Backbone",
    "Burgers",
    "Condition",
    "Corpus",
    "Dataset",
    "Description",
    "Diffusion",
    "Dirichlet",
    "Encoder",
    "Equation",
    "Forcing",
    "GeneralModel",
    "Gravity",
    "Heat",
    "Layout",
    "NavierStokes",
    "Neumann",
    "PdeTextError",
    "Periodic",
    "Problem",
    "Range",
    "Reaction",
    "Reflecting",
    "Robin",
    "SelfAdvection",
    "ShallowWater",
    "Source",
    "Study",
    "Surrogate",
    "Viscosity",
    "concat",
    "describe",
    "evaluate",
    "explore",
    "generate",
    "grid",
    "hold_out",
    "latex_table",
    "live_loss",
    "load_data",
    "load_model",
    "notebook_profile",
    "plot",
    "plot_comparison",
    "plot_loss",
    "plot_rollout",
    "plot_scores",
    "plot_study",
    "read",
    "register",
    "rollout_errors",
    "solve",
    "train",
]
