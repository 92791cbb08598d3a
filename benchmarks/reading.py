"""Score the reader on labelled descriptions: python benchmarks/reading.py tests/wordings/*.jsonl [--speed]

A row holds "text" and its true values. A row without "equation" must be refused.
"""

import json
import math
import time
from collections import Counter
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np
import torch

from pdetext_lib.equations import BUILT_IN, describe_values
from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.reader import Reader
from pdetext_lib.text.reader.reader import SHIPPED


def judge(reader: Reader, row: dict[str, Any]) -> tuple[str, str]:
    """The verdict, and what the reader said. Leaving a stated value unstated counts as wrong."""
    try:
        reading = reader.read(row["text"])
    except PdeTextError as error:
        return "refused", str(error)
    truth = {name: value for name, value in row.items() if name not in ("text", "why") and value is not None}
    right = truth.keys() == reading.values.keys() and all(
        value == reading.values[name] if isinstance(value, str) else math.isclose(value, reading.values[name])
        for name, value in truth.items()
    )
    return "right" if right else "wrong", repr(reading)


def compare_speed(reader: Reader) -> None:
    from sentence_transformers import SentenceTransformer

    rng = np.random.default_rng(0)
    texts = [
        describe_values({"equation": name} | BUILT_IN[name].draw(rng)) for name in reader.schema for _ in range(750)
    ]
    plain = SentenceTransformer(reader.language_model, device="cpu")

    def seconds(work: Any, argument: Any) -> float:
        start = time.process_time() if torch.get_num_threads() == 1 else time.perf_counter()
        work(argument)
        return (time.process_time() if torch.get_num_threads() == 1 else time.perf_counter()) - start

    reader.read(texts[0]), plain.encode(texts[:2])
    ours, theirs = seconds(reader.read_many, texts), seconds(plain.encode, texts)
    print(f"{len(texts)} descriptions, {torch.get_num_threads()} thread(s): read_many {ours:.2f} s, ", end="")
    print(f"SentenceTransformer.encode {theirs:.1f} s ({theirs / ours:.1f}x)")


def main(*paths: Path, weights: Path = SHIPPED, failures: bool = False, speed: bool = False) -> None:
    """
    Parameters
    ----------
    failures: Print each failure. For development files only.
    speed: Also time the reader against plain sentence embedding.
    """
    reader = Reader.load(weights)
    for path in paths:
        rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
        verdicts = [judge(reader, row) for row in rows]
        counts = Counter(verdict for verdict, _ in verdicts)
        shares = (f"{kind} {counts[kind]} ({counts[kind] / len(rows):.1%})" for kind in ("right", "refused", "wrong"))
        print(f"{path.name}: {len(rows)} texts, {', '.join(shares).replace('wrong', 'silently wrong')}")
        for row, (verdict, said) in zip(rows, verdicts, strict=True):
            if failures and verdict != ("right" if "equation" in row else "refused"):
                print(f"  {verdict}: {row['text']!r}\n    {said}")
    if speed:
        compare_speed(reader)


if __name__ == "__main__":
    cyclopts.run(main)
