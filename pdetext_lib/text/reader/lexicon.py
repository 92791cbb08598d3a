"""The grammar for each equation: its phrase bank if there is one, or else rules made from its names and sentences."""

import re

from pdetext_lib.equations.schema import Entry, Schema
from pdetext_lib.text.reader.grammar import Rules, escape, load_rules
from pdetext_lib.text.reader.sentences import Sentence, topics

_COMMON = ("common", "boundaries", "asides", "refusals")
_BANKS = {
    "heat": ("scalar", "heat"),
    "burgers": ("scalar", "burgers"),
    "navier_stokes": ("navier_stokes",),
    "shallow_water": ("shallow_water",),
}
# Rules for what a text must not be, or what does not matter. A user's own equation may well be among them.
_CONTRARY = ("other_name", "other_story", "other_term", "other_kind", "foreign.noun", "aside.noun", "unrelated")


def rules_by_equation(schema: Schema, sentences: dict[str, list[Sentence]], words: list[str]) -> dict[str, Rules]:
    banked = {name: load_rules(*_COMMON, *files) for name, files in _BANKS.items()}
    rules = {name: banked[name] for name in schema if name in banked and _covers(banked[name], schema[name])}
    own = {name: _made(name, entry, sentences[name]) for name, entry in schema.items() if name not in rules}
    taken = {
        word
        for made in own.values()
        for rule, choices in made.items()
        if rule.endswith(("name", ".noun"))
        for word in _content(" ".join(choices))
    }
    rules |= {name: load_rules(*_COMMON) | made for name, made in own.items()}
    unlearned = [choice for name in banked if name not in schema for choice in banked[name]["name"][:6]]

    result: dict[str, Rules] = {}
    for name in schema:
        mine = rules[name] | {"word": words, "own": [sentence.template for sentence in sentences[name]]}
        mine |= {f"{topic}.sets": [parameter] for parameter, topic in topics(schema[name]).items()}
        mine["other_name"] = mine["other_name"] + unlearned * 3
        for rule in _CONTRARY:
            mine[rule] = [choice for choice in mine[rule] if not taken.intersection(_content(choice))] or ["@word"]
        result[name] = mine
    return result


def _covers(rules: Rules, entry: Entry) -> bool:
    return set(entry.parameters) - {"boundary_value"} == set(rules["parameters"][0].split())


def _made(equation: str, entry: Entry, sentences: list[Sentence]) -> dict[str, list[str]]:
    subjects = dict.fromkeys(sentence.subject for sentence in sentences[:20])
    names = [*_spellings(equation), *map(escape, subjects), *(escape(" ".join(_content(each))) for each in subjects)]
    parameters = {name: topic for name, topic in topics(entry).items() if name != "boundary_value"}
    made = {
        "name": [f"{name}[| equation| equation| model| system||]" for name in names if name],
        "id": _spellings(equation),
        "topics": [" ".join(parameters.values())],
    }
    for name, topic in parameters.items():
        before = {re.split("[,.;(]", sentence.nouns.get(name, ""))[-1] for sentence in sentences[:20]}
        nouns = [escape(" ".join(_content(words)[-2:])) for words in sorted(before)]
        made[f"{topic}.noun"] = [f"{noun}[||||| coefficient| parameter]" for noun in _spellings(name) + nouns if noun]
        made[f"{topic}.symbol"] = made[f"{topic}.key"] = _spellings(name)
    for boundary in set(entry.boundaries) - {"periodic", "dirichlet", "neumann"}:
        made[f"{boundary}.kind"] = made[f"{boundary}.id"] = [f"<boundary={boundary} {escape(boundary)}>"]
        made[f"{boundary}.phrase"] = ["@.kind[| @walls| @conditions]"]
    return made


def _spellings(name: str) -> list[str]:
    words = escape(name).split("_")
    return [escape(name), " ".join(words), " ".join(words), "-".join(words).title() if words[1:] else escape(name)]


def _content(text: str) -> list[str]:
    """The words that carry meaning, in lower case."""
    empty = load_rules("common")["empty_word"]
    return [word for word in re.findall(r"[^\W\d_]+", re.sub(r"@[\w.]+", "", text.lower())) if word not in empty]
