"""Read the equation, boundary and values from a freely worded description."""

from pdetext_lib.text.reader.reader import Reader, shipped_reader
from pdetext_lib.text.reader.reading import Reading
from pdetext_lib.text.reader.training import train_reader

__all__ = ["Reader", "Reading", "shipped_reader", "train_reader"]
