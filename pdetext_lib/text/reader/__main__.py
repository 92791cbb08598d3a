"""Retrain the shipped reader: python -m pdetext_lib.text.reader"""

import math
from pathlib import Path

import cyclopts

from pdetext_lib.text.hub import MINILM
from pdetext_lib.text.reader.tagger import SHIPPED
from pdetext_lib.text.reader.training import train_tagger


def main(
    path: Path = SHIPPED,
    *,
    texts: int = 400_000,
    passes: int = 1,
    layers: int = 3,
    batch_tokens: int = 600,
    seconds: float = math.inf,
    seed: int = 0,
    device: str | None = None,
    workers: int = 1,
) -> None:
    """Tune the tagger on generated text, and save it.

    Parameters
    ----------
    texts: How many to write.
    passes: How often each is seen, on average.
    layers: How many of the encoder's to keep and tune.
    seconds: Write fewer texts, if need be, to finish in this time.
    workers: The processes that write the texts. They do not change the result.
    """
    tagger = train_tagger(
        MINILM,
        texts,
        seed,
        passes=passes,
        layers=layers,
        batch_tokens=batch_tokens,
        seconds=seconds,
        device=device,
        workers=workers,
        progress=True,
    )
    tagger.save(path)
    print(tagger.budget)


if __name__ == "__main__":
    cyclopts.run(main)
