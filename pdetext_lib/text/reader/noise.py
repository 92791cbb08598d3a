"""Roughen a text as people do: typos, odd capitals, lost words and spaces, and words from nowhere."""

import random
import re

from pdetext_lib.text.reader.grammar import CLOSE, MARKER

_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{4,}")
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"


def roughen(text: str, words: list[str], rng: random.Random) -> str:
    if rng.random() < 0.16:
        rate = rng.choice([0.1, 0.25, 0.6])
        text = _WORD.sub(lambda word: _typo(word[0], rng) if rng.random() < rate else word[0], text)
    if rng.random() < 0.25:
        text = re.sub(" ", lambda _: f" {rng.choice(words)} " if rng.random() < 0.06 else " ", text)
    if rng.random() < 0.15:
        text = _WORD.sub(lambda word: rng.choice(words) if rng.random() < 0.1 and _free(word) else word[0], text)
    if rng.random() < 0.08:
        text = re.sub(r"\b(?:[Tt]he|an?|is|are) (?![=\W\d])", "", text)
    if rng.random() < 0.06:
        text = re.sub(r"(?<=[a-z])-(?=[A-Za-z])", rng.choice([" ", " ", "–", "_"]), text)
    if rng.random() < 0.08:
        text = text.replace(" = ", "=").replace(" with ", " w/ ").replace(" and ", rng.choice([" & ", " and ", " + "]))
    dice = rng.random()
    if dice < 0.03:
        return re.sub("[a-z]+", lambda word: word[0].upper(), text)
    if dice < 0.2:
        return re.sub("[A-Z]+", lambda word: word[0].lower(), text)
    return _WORD.sub(lambda word: word[0].title(), text) if dice < 0.23 else text


def _free(word: re.Match) -> bool:
    """Whether the word lies outside every labelled stretch, such as the equation's name."""
    return not sum(1 if ord(marker) < CLOSE else -1 for marker in MARKER.findall(word.string, 0, word.start()))


def _typo(word: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(word) - 1)
    letter = word[at]
    near = _KEYBOARD[_KEYBOARD.index(letter.lower()) - 1].strip() or "s"
    edits = ["", "", letter * 2, near, rng.choice("aeiou") if letter in "aeiouy" else letter + near]
    swapped = word[:at] + word[at + 1] + letter + word[at + 2 :]
    return rng.choice([*(word[:at] + edit + word[at + 1 :] for edit in edits), swapped, swapped, word[:-1]])
