"""Retrain the shipped reader: python -m pdetext_lib.text.reader"""

from pathlib import Path

import cyclopts

from pdetext_lib.text.hub import MINILM
from pdetext_lib.text.reader.tagger import SHIPPED
from pdetext_lib.text.reader.training import train_tagger


def main(path: Path = SHIPPED, texts: int = 42_000, seed: int = 0) -> None:
    """Tune the tagger on generated text, and save it."""
    train_tagger(MINILM, texts, seed, progress=True).save(path)


if __name__ == "__main__":
    cyclopts.run(main)
