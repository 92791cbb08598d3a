"""What an encoder hands to the backbone, and what can be read from it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.equations import describe_values
from pdetext_lib.equations.burgers import Burgers
from pdetext_lib.errors import PdeTextError, check_choice, require
from pdetext_lib.numerics.device import choose_device
from pdetext_lib.problems.descriptions import describe
from pdetext_lib.studies.cells import Cell
from pdetext_lib.surrogate.model import Surrogate
from pdetext_lib.surrogate.network import rows_of
from pdetext_lib.text.encoders.encoder import Description, Features, check_texts
from pdetext_lib.training.assembly import assemble
from pdetext_lib.training.fitness import check_dataset

UNTRAINED = ("sentence", "llm", "tokenizer", "numeric")  # the encoders that learn nothing
FOLDS = 5
NEIGHBOURS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Embeddings:
    """A vector for each sample of a dataset. Make them with `embed`."""

    model: Surrogate
    parameters: pd.DataFrame
    texts: list[str]
    vectors: np.ndarray

    def of(self, text: str) -> np.ndarray:
        """The vector of any other text. Only `numeric` has to understand it."""
        check_texts([text])
        description = Description(text)
        if self.model.network.encoder.needs_values:
            description = self.model.interpreter.understood([text], extrapolate=True)[0].text
        return _vectors(self.model, self.model.features([description]))[0]

    def probe(self) -> pd.DataFrame:
        """For each equation, the share of each number's variance (`r2`) that ridge regression reads from the vectors.

        Each distinct system counts once, and is predicted from the other folds. Wide ranges are read on a log scale.
        """
        linear, selection = (require(f"sklearn.{name}", "maps") for name in ("linear_model", "model_selection"))
        ridge, folds = linear.RidgeCV(np.logspace(-4, 5, 19)), selection.KFold(FOLDS, shuffle=True, random_state=0)
        rows = []
        for equation, scope in self.model.scopes.items():
            systems = self.parameters[self.parameters["equation"] == equation].drop_duplicates()
            for name, span in scope.entry.parameters.items():
                truth = systems[name].dropna().map(span.fraction)
                if len(truth) >= 2 * FOLDS and truth.nunique() > 1:
                    read = selection.cross_val_predict(ridge, self.vectors[truth.index], truth, cv=folds)
                    rows.append([equation, name, 1 - np.mean((read - truth) ** 2) / truth.var(ddof=0), len(truth)])
        return pd.DataFrame(rows, columns=["equation", "parameter", "r2", "systems"])

    def near_heat(self) -> dict[str, float]:
        """Does diffusion-dominated Burgers sit near heat? Measured on the vectors, since t-SNE distorts distances.

        mixed: the share of heat among its `NEIGHBOURS` nearest heat or Burgers samples; about 0.5 if they mingle.
        nearer: the chance that it is nearer to heat than an advection-dominated sample is; 0.5 means no relation.
        """
        from scipy.spatial.distance import cdist

        heat, burgers = (np.flatnonzero(self.parameters["equation"] == name) for name in ("heat", "burgers"))
        still = describe(Burgers(diffusivity=1, advection_x=0, advection_y=0), "Q")
        rows = self.parameters.iloc[burgers].fillna(0).to_dict("records")
        diffusive = np.array([describe_values(row, "Q") == still for row in rows], bool)
        if not len(heat) or diffusive.all() or not diffusive.any():
            raise PdeTextError("This needs heat, and Burgers in both regimes. Generate more samples of each.")
        distances = cdist(self.vectors[burgers], self.vectors[[*burgers, *heat]])
        np.fill_diagonal(distances, np.inf)
        nearest = np.argsort(distances[diffusive], kind="stable")[:, :NEIGHBOURS]
        gaps = distances[:, len(burgers) :].min(1)
        return {
            "mixed": float(np.mean(nearest >= len(burgers))),
            "nearer": float(np.mean(np.sign(gaps[~diffusive, None] - gaps[diffusive]) + 1) / 2),
            "diffusive": int(diffusive.sum()),
            "advective": int((~diffusive).sum()),
        }


def embed(
    data: Dataset, encoder: str | Surrogate = "sentence", detail: str = "BCQ", language_model: str | None = None
) -> Embeddings:
    """The data's descriptions through one of `UNTRAINED`, or through a trained model's encoder at its own detail."""
    check_dataset(data)
    if isinstance(encoder, Surrogate):
        model = encoder
    else:
        check_choice("encoder (for any other, pass a trained model)", encoder, UNTRAINED)
        cell = Cell(data.name, encoder=encoder, detail=detail, language_model=language_model)
        model = assemble(data, cell, None)
        model.network.to(choose_device())
    if not model.network.encoder.needs_text:
        raise PdeTextError("This model takes no text, so it has no embeddings.")
    vectors = _vectors(model, model.features_of(data, range(len(data)))[0])
    return Embeddings(model, data.parameters, data.descriptions(model.settings.detail), vectors)


@torch.no_grad()
def _vectors(model: Surrogate, features: Features) -> np.ndarray:
    batches = torch.arange(len(next(iter(features.values())))).split(256)
    network = model.network.eval()
    parts = [network.condition(rows_of(features, rows), torch.zeros(len(rows))).text for rows in batches]
    return torch.cat(parts).cpu().double().numpy()
