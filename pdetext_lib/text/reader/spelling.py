"""Mend a slip of one key in a word that the reader knows."""

from collections.abc import Collection, Sequence

SHORTEST = 5  # shorter words are too close to each other
NEGATIONS = ("a", "un", "in", "non")


class Speller:
    """`known` lists the words to mend towards, commonest first. Words in `dictionary` are left alone."""

    def __init__(self, known: Sequence[str], dictionary: Collection[str]) -> None:
        self.known, self.dictionary = set(known), dictionary
        self.near = {variant: word for word in reversed(known) if len(word) >= SHORTEST for variant in _variants(word)}

    def mended(self, word: str) -> str:
        if not SHORTEST <= len(word) <= 30 or word in self.known or word in self.dictionary:
            return word
        found = next((self.near[variant] for variant in _variants(word) if variant in self.near), word)
        return word if word.removesuffix(found) in NEGATIONS else found


def _variants(word: str) -> list[str]:
    """Two words are one slip apart if they agree once each has lost at most one letter."""
    return [word, *(word[:index] + word[index + 1 :] for index in range(len(word)))]
