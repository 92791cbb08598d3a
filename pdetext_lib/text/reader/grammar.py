"""A small grammar whose texts carry their own labels. The rules are in phrases/*.txt.

name:         starts a rule; its choices follow, split by | or by lines. "name+:" adds to a rule
name/tag:     takes the place of `name` while the tag is set, which %tag does
3* a|b        a line whose choices count three times
[a|b|]        one of these
@rule         expands a rule; @@rule gives the same choice throughout one text
<role ...>    words, or a value, with this role. <new ...> holds one statement about walls or about a shape
#role         a value with this role. A role ".part" belongs to the initial state, or to the source inside <source ...>
#             a number
`x            the character x itself; ↵ is a line break
"""

import random
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pdetext_lib.text.reader.roles import ROLES, VALUES

PHRASES = Path(__file__).parent / "phrases"
SYNTAX = re.compile(r"`.|@@?\w+|%\w+ ?|#(?:[a-z]*\.[a-z_01]+)?|<\S+ |[\[|\]>]|[^`@%#<\[|\]>]+", re.A | re.S)
NEW = "new"


class Stretch(NamedTuple):
    """A bit of text, its role, and the statement that it belongs to, if any."""

    text: str
    role: str = ""
    statement: int = 0


class Node(NamedTuple):
    sign: str
    text: str
    choices: list[list[Node]]


@cache
def rules() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for file in sorted(PHRASES.glob("*.txt")):
        for line in file.read_text(encoding="utf-8").splitlines():
            if line[:1].isalpha():
                name, _, line = line.partition(":")
                choices = found.setdefault(name.removesuffix("+"), [])
            if weight := re.match(r" +(?:(\d+)\* )?", line):
                choices += _split(line[weight.end() :]) * int(weight[1] or 1)
    return found


@dataclass
class Writer:
    """One text in the making."""

    rng: random.Random
    words: list[str]  # for the rule `word`
    tags: list[str] = field(default_factory=list)
    kept: dict[str, list[Stretch]] = field(default_factory=dict)
    statements: int = 0

    def write(self, template: str) -> list[Stretch]:
        return self._write(_parse(template), Stretch(""), "initial")

    def _write(self, nodes: list[Node], within: Stretch, topic: str) -> list[Stretch]:
        written: list[Stretch] = []
        for sign, text, choices in nodes:
            role = topic + text if text.startswith(".") else text
            if sign == "[":
                written += self._write(self.rng.choice(choices), within, topic)
            elif sign == "@":
                written += self._expand(text, within, topic)
            elif sign == "@@":
                kept = self.kept.setdefault(text, self._expand(text, within, topic))
                written += [within._replace(text=stretch.text) for stretch in kept]
            elif sign == "%":
                self.tags.append(text.strip())
            elif sign == "#" and text:
                role = _checked(role)
                written += self._expand(VALUES[role].name.replace(" ", "_"), within._replace(role=role), topic)
            elif sign == "#":
                written += self._expand("number", within, topic)
            elif sign == "<" and text == NEW:
                self.statements += 1
                written += self._write(choices[0], within._replace(statement=self.statements), topic)
            elif sign == "<" and text == "source":
                written += self._write(choices[0], within, text)
            elif sign == "<":
                written += self._write(choices[0], within._replace(role=_checked(role)), topic)
            else:
                written.append(within._replace(text=text))
        return written

    def _expand(self, name: str, within: Stretch, topic: str) -> list[Stretch]:
        if name == "word":
            return [within._replace(text=self.rng.choice(self.words))]
        variants = (f"{name}/{tag}" for tag in (topic, *reversed(self.tags)))
        choices = rules()[next((variant for variant in variants if variant in rules()), name)]
        return self._write(_parse(self.rng.choice(choices)), within, topic)


def _checked(role: str) -> str:
    role = {"source.background": "source.zero", "source.height": "source.value"}.get(role, role)
    assert role in ROLES, role
    return role


def _split(line: str) -> list[str]:
    choices, depth = [""], 0
    for token in SYNTAX.findall(line):
        depth += (token[0] in "[<") - (token in "]>")
        if token == "|" and not depth:
            choices.append("")
        else:
            choices[-1] += token
    assert not depth, f"Unbalanced brackets in {line!r}"
    return choices


@cache
def _parse(template: str) -> list[Node]:
    stack = [Node("", "", [[]])]
    for token in SYNTAX.findall(template):
        if token[0] in "[<":
            stack.append(Node(token[0], token[1:].strip(), [[]]))
        elif token == "|":
            stack[-1].choices.append([])
        elif token in "]>":
            closed = stack.pop()
            stack[-1].choices[-1].append(closed)
        elif sign := re.match("@@|[@%#]", token):
            stack[-1].choices[-1].append(Node(sign[0], token[sign.end() :], []))
        else:
            stack[-1].choices[-1].append(Node("", token.removeprefix("`").replace("↵", "\n"), []))
    return stack[0].choices[0]


def lexicon() -> dict[str, list[str]]:
    """The words that the grammar can write under each role."""
    words: dict[str, set[str]] = {}
    seen = set()

    def visit(nodes: list[Node], role: str) -> None:
        for sign, text, choices in nodes:
            if not sign and role:
                words.setdefault(role, set()).update(re.findall(r"[a-z']+", text.lower()))
            elif sign in ("@", "@@") and (text, role) not in seen:
                seen.add((text, role))
                for choice in (
                    each for name, rule in rules().items() if name.partition("/")[0] == text for each in rule
                ):
                    visit(_parse(choice), role)
            for nodes in choices:
                visit(nodes, text if sign == "<" and "." in text else role)

    for rule in rules().values():
        for choice in rule:
            visit(_parse(choice), "")
    return {
        role: sorted(words.get(role, set()) | words.get(re.sub(r"^(?:initial|source)", "", role), set()))
        for role in ROLES
    }
