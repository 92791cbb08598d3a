"""Read a whole problem from a freely worded text."""

from pdetext_lib.text.reader.reader import Reader, read, shipped_reader, train_reader
from pdetext_lib.text.reader.reading import Reading

__all__ = ["Reader", "Reading", "read", "shipped_reader", "train_reader"]
