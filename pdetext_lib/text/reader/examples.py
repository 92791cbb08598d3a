"""Labelled texts for training, written from the grammar."""

import random
import re
from dataclasses import dataclass

from pdetext_lib.text.reader.grammar import Stretch, Writer
from pdetext_lib.text.reader.pieces import Kind, Piece, cut
from pdetext_lib.text.reader.roles import NONE, STATEMENTS, VALUES

# The tags of each kind of problem, how often it is written, and its topics beyond those that all have.
WORLDS = {
    "plain": (14, ""),
    "plain source": (4, "source"),
    "plain moving": (8, "flow"),
    "plain moving reacting": (2, "flow reaction source"),
    "heat solid": (2, ""),
    "heat units": (7, ""),
    "heat units solid": (9, ""),
    "heat units solid heated": (4, "source"),
    "heat units moving": (3, "flow"),
    "mass units": (5, ""),
    "mass units reacting": (3, "reaction source"),
    "mass units moving": (6, "flow reaction"),
    "mass units head": (2, ""),
    "mass units head source": (1, "source"),
    "life": (4, "reaction"),
    "life units": (3, "reaction"),
    "burgers": (8, "flow"),
    "vortex": (8, "source"),
    "vortex units": (1, "source"),
    "water": (4, ""),
    "water units": (6, ""),
}
TOPICS = ("coefficient", "domain", "initial", "walls", "time")
COVERS = {"material": "coefficient", "wall": "walls"}  # a role's topic, as the grammar names it
VOICES = {"prose": (0.9, 0.0), "mixed": (0.45, 0.0), "notes": (0.08, 0.0), "config": (0.0, 0.9)}  # clauses, fields
FORMS = {"composed": 52, "whole": 30, "brief": 14, "described": 2.5, "unrelated": 1.5}  # all but the first are rules
SHUFFLED = 0.4  # of the whole statements
SMALL_WORDS = re.compile(r"\b(?:[Tt]he|an?|is|are) (?=[a-z])")


@dataclass(frozen=True)
class Example:
    text: str
    pieces: list[Piece]
    roles: list[str]
    opens: list[bool]  # whether the piece is the first of a statement


def write_example(rng: random.Random, words: list[str]) -> Example:
    writer = Writer(rng, words)
    (form,) = rng.choices(list(FORMS), list(FORMS.values()))
    if form in ("described", "unrelated"):
        return labelled(writer.write(f"@{form}"))
    text = _problem(writer, rng) if form == "composed" else writer.write(f"@{form}")
    if form == "whole" and rng.random() < SHUFFLED:
        text = _shuffled(text, rng)
    return labelled(_roughened(text, rng, words))


def _shuffled(text: list[Stretch], rng: random.Random) -> list[Stretch]:
    """With its sentences in another order, so that a statement is not learned by heart."""
    sentences: list[list[Stretch]] = [[]]
    for stretch in [*text, Stretch(" ")]:
        for part in re.split(r"(?<=\. )", stretch.text):
            sentences[-1].append(stretch._replace(text=part))
            if part.endswith(". ") and not stretch.statement:
                sentences.append([])
    rng.shuffle(sentences)
    return [stretch for sentence in sentences for stretch in sentence]


def _problem(writer: Writer, rng: random.Random) -> list[Stretch]:
    (world,) = rng.choices(list(WORLDS), [weight for weight, _ in WORLDS.values()])
    (voice,) = rng.choices(list(VOICES), [6, 3, 3, 1])
    clauses, fields = VOICES[voice]
    writer.tags += world.removesuffix(" source").split()
    share = rng.choice([0.5, 0.85, 0.95, 1])  # of the topics, so that texts come in all lengths
    topics = [topic for topic in (*TOPICS, *WORLDS[world][1].split()) if rng.random() < share]
    if rng.random() < 0.6:
        rng.shuffle(topics)
    if rng.random() < 0.7:
        topics.insert(0 if rng.random() < 0.8 else rng.randint(0, len(topics)), "law")
    for extra, chance in (("aside", 0.5), ("aside", 0.2), ("outside", 0.14)):
        if rng.random() < chance:
            topics.insert(rng.randint(0, len(topics)), extra)

    text = writer.write("@greeting ") if rng.random() < 0.12 else []
    started = voice != "config" and rng.random() < 0.4
    if started:
        text += writer.write("@opening")
        said = {stretch.role.partition(".")[0] for stretch in text}
        topics = [topic for topic in topics if topic not in {COVERS.get(each, each) for each in said}]
    for topic in topics or ["law"]:
        style = "clause" if rng.random() < clauses else "field" if rng.random() < fields else "phrase"
        if started:
            text += writer.write(
                "@@next" if voice == "config" else f"@{'clause' if style == 'clause' else 'phrase'}_joint"
            )
        text += writer.write("@outside" if topic == "outside" else f"@{topic}_{style}")
        started = True
    return text + writer.write("[.|.|.|||. @thanks]")


def _roughened(text: list[Stretch], rng: random.Random, words: list[str]) -> list[Stretch]:
    """With words from nowhere, and without some small ones, as people's texts are to the grammar."""
    inserted, replaced, dropped = (
        rng.choice([0, 0, 0.03, 0.08]),
        rng.choice([0, 0, 0.05, 0.2]),
        rng.choice([0, 0, 0, 0.7]),
    )
    rough = []
    for stretch in text:
        if not stretch.role:
            plain = SMALL_WORDS.sub(lambda word: "" if rng.random() < dropped else word[0], stretch.text)
            plain = re.sub(
                r"(?<= )[a-z]{4,}(?= )", lambda word: rng.choice(words) if rng.random() < replaced else word[0], plain
            )
            plain = re.sub(
                r"(?<=[a-z,.]{2}) (?![-+=<])",
                lambda _: f" {rng.choice(words)} " if rng.random() < inserted else " ",
                plain,
            )
            stretch = stretch._replace(text=plain)
        rough.append(stretch)
    return rough


def labelled(stretches: list[Stretch]) -> Example:
    text = "".join(stretch.text for stretch in stretches)
    owners = [stretch for stretch in stretches for _ in stretch.text]
    pieces = cut(text)
    roles, opens = [], []
    latest: dict[str, int] = {}
    for piece in pieces:
        inside = owners[slice(*piece.span)]
        owner = next((stretch for stretch in reversed(inside) if stretch.role), inside[0])
        role = owner.role or NONE
        is_word = piece.kind == Kind.WORD
        if is_word and (not piece.text[0].isalnum() or (role in VALUES and not piece.text.isalpha())):
            role = NONE
        topic = STATEMENTS.get(role.partition(".")[0])
        roles.append(role)
        opens.append(bool(topic) and latest.get(topic or "") != owner.statement)
        if topic:
            latest[topic] = owner.statement
    return Example(text, pieces, roles, opens)
