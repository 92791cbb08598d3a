"""Retrain the shipped reader: python -m pdetext_lib.text.reader"""

import re
from pathlib import Path

import cyclopts

from pdetext_lib.equations import BUILT_IN, describe_values
from pdetext_lib.text.hub import MINILM
from pdetext_lib.text.reader.reader import SHIPPED, Reader
from pdetext_lib.text.reader.training import fit, write_examples

VECTOR = re.compile(r"\([^(),a-z]+, ?[^(),a-z]+\)")


def polished(reader: Reader, texts: int, seed: int) -> Reader:
    """A last pass that favours what people type often and the grammar writes seldom: short notes, and (x, y)."""
    pool = write_examples(reader.schema, describe_values, None, MINILM, count=texts, own_share=0.01, seed=seed)
    vectors = [example for example in pool if VECTOR.search(example.text) and len(example.text) < 160]
    short = [example for example in pool if len(example.text) < 90]
    chosen = pool[::20] + short[::3] + 2 * vectors
    return fit(reader.schema, chosen, MINILM, epochs=2, review=0.6, batch=48, seed=seed, start=reader.head, polish=True)


def main(path: Path = SHIPPED, texts: int = 120_000, epochs: int = 6, seed: int = 0) -> None:
    """Train a reader for the built-in equations on generated text, and save it."""
    schema = BUILT_IN
    examples = write_examples(schema, describe_values, None, MINILM, count=texts, own_share=0.05, seed=seed)
    reader = fit(schema, examples, MINILM, epochs=epochs, review=0.4, batch=48, seed=seed, progress=True)
    polished(reader, texts // 3, seed + 1).save(path)


if __name__ == "__main__":
    cyclopts.run(main)
