"""Retrain the shipped reader: python -m pdetext_lib.text.reader"""

from pathlib import Path

import cyclopts

from pdetext_lib.equations import builtin_schema, describe_values
from pdetext_lib.text.hub import MINILM
from pdetext_lib.text.reader.reader import SHIPPED
from pdetext_lib.text.reader.training import fit, write_examples


def main(path: Path = SHIPPED, texts: int = 120_000, epochs: int = 6, seed: int = 0) -> None:
    """Train a reader for the built-in equations on generated text, and save it."""
    schema = builtin_schema()
    examples = write_examples(schema, describe_values, None, MINILM, count=texts, own_share=0.05, seed=seed)
    fit(schema, examples, MINILM, epochs=epochs, review=0.4, batch=48, seed=seed, progress=True).save(path)


if __name__ == "__main__":
    cyclopts.run(main)
