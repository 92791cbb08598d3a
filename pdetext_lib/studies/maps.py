"""t-SNE maps of embeddings, on which new sentences can be placed."""

from typing import Any, NamedTuple

import numpy as np

from pdetext_lib.errors import PdeTextError, check_choice, check_count, require
from pdetext_lib.studies.embeddings import Embeddings

BACKENDS = ("opentsne", "tsnecuda")
FEWEST = 5  # distinct vectors for t-SNE; fewer are drawn on their principal axes
MOST = 20_000  # neighbours are found exactly, which keeps maps repeatable


class Placed(NamedTuple):
    text: str
    x: float
    y: float
    nearest: str  # the description with the nearest vector


class EmbeddingMap:
    """`points` is the data's parameter table with `text`, `x` and `y`. Equal vectors share a point.

    openTSNE gives the same map for the same seed. tsnecuda, which the paper used, does not.
    """

    def __init__(self, embeddings: Embeddings, backend: str = "opentsne", seed: int = 0) -> None:
        check_choice("t-SNE backend", backend, BACKENDS)
        if not isinstance(embeddings, Embeddings):
            raise PdeTextError(f"Expected the result of embed(data, encoder), not {type(embeddings).__name__}.")
        self.embeddings = embeddings
        self._tsne = None
        self._vectors, self._samples, places = np.unique(
            embeddings.vectors, return_index=True, return_inverse=True, axis=0
        )
        count = len(self._vectors)
        if count > MOST:
            raise PdeTextError(f"A map takes up to {MOST:,} distinct texts, not {count:,}. Use data.select(samples=).")
        perplexity = min(30, (count - 1) / 3)
        on_gpu = _tsnecuda(perplexity) if backend == "tsnecuda" else None
        if count < FEWEST:
            left, lengths, _ = np.linalg.svd(self._vectors - self._vectors.mean(0), full_matrices=False)
            self._layout = np.pad(left * lengths, ((0, 0), (0, 2)))[:, :2]
        else:
            self._tsne = _laid_out(self._vectors, perplexity, check_count("seed", seed, at_least=0), on_gpu)
            self._layout = np.array(self._tsne)
        x, y = self._layout[places].T
        self.points = embeddings.parameters.assign(text=embeddings.texts, x=x, y=y)

    def place(self, text: str) -> Placed:
        """Where a sentence falls, the map staying as it is. Any text lands somewhere, however unrelated."""
        vector = self.embeddings.of(text)
        nearest = np.linalg.norm(self._vectors - vector, axis=1).argmin()
        if self._tsne is None or np.allclose(vector, self._vectors[nearest], atol=1e-3):
            x, y = self._layout[nearest]
        else:
            x, y = self._tsne.transform(vector[None], perplexity=min(5, (len(self._layout) - 1) / 3), k=1)[0]
        return Placed(text, float(x), float(y), self.embeddings.texts[self._samples[nearest]])


def _laid_out(vectors: np.ndarray, perplexity: float, seed: int, on_gpu: Any) -> Any:
    """An openTSNE embedding, even of tsnecuda's layout, since only openTSNE can place new points."""
    library = require("openTSNE", "maps")
    options = {"negative_gradient_method": "bh", "random_state": seed}
    affinities = library.affinity.PerplexityBasedNN(vectors, perplexity, method="exact")
    if on_gpu:
        layout = on_gpu.fit_transform(vectors)
    else:
        start = library.initialization.pca(vectors, random_state=seed)
        layout = library.TSNE(**options).fit(affinities=affinities, initialization=start)
    layout = np.array(layout, float, order="C")
    # Placing a point would centre the map like this, and so move it.
    return library.TSNEEmbedding(layout - (layout.max(0) + layout.min(0)) / 2, affinities, **options)


def _tsnecuda(perplexity: float) -> Any:
    neighbours = round(3 * perplexity)  # as in openTSNE; tsnecuda would take 32, whatever the perplexity
    try:
        return require("tsnecuda", "tsnecuda").TSNE(perplexity=perplexity, num_neighbors=neighbours)
    except OSError as error:
        raise PdeTextError(
            f"tsnecuda could not load its libraries ({error}). Its PyPI build needs CUDA 10.2 and MKL. "
            "Install those, or leave backend out to use openTSNE."
        ) from error
