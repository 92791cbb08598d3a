"""Settle the parts of a text that point to others: "at room temperature", "r is the distance from the centre"."""

import re
from dataclasses import replace

from pdetext_lib.problems.rectangles import Rectangle
from pdetext_lib.text.reader.mentions import SENTENCE_END, Account, Mention, missing, unclear
from pdetext_lib.text.reader.pieces import Kind
from pdetext_lib.text.reader.values import Values

SURROUNDINGS = re.compile(r"ambient|room|\bair\b|surround|fluid", re.I)
DISTANCE = re.compile(r"\br\b\W{0,2}(?:[\w,-]+ ){0,5}?(?:distance|radius|measured) (?:from|to|about) ", re.I)


def link_initial(account: Account) -> None:
    """Give the initial state the value of the wall, or of the surroundings, that it is said to share."""
    is_stated = bool(account.find("initial.value", "initial.background", "initial.zero"))
    for mention in account.find("initial.same"):
        account.mentions.remove(mention)
        shared = _shared(account, mention)
        if len({each.piece.text.rpartition("=")[2].strip() for each in shared}) == 1:
            account.mentions.append(replace(shared[0], role="initial.background", statement=-1))
        elif not is_stated:
            missing(account.quoted(mention), "that value")
    for mention in [] if is_stated else account.find("wall.unchanged"):  # "kept at its initial temperature of 35"
        for value in account.find("wall.value"):
            if value.statement == mention.statement:
                account.mentions.append(replace(value, role="initial.background", statement=-1))


def _shared(account: Account, mention: Mention) -> list[Mention]:
    if SURROUNDINGS.search(mention.piece.text):
        return account.find("wall.ambient")
    levels = account.find("wall.value", "wall.ambient")
    if re.search("inlet|inflow", mention.piece.text):
        inlets = {each.statement for each in account.find("side.inlet")}
        return [each for each in levels if each.statement in inlets]
    start = mention.piece.span[0]
    beside = [each for each in levels if not SENTENCE_END.search(account.text, *sorted((start, each.piece.span[0])))]
    just_before = [each for each in beside if 0 <= start - each.piece.span[1] < 30]
    return just_before[-1:] or beside or levels


def link_distance(account: Account, values: Values, domain: Rectangle) -> None:
    """Find the point from which a formula's r is measured."""
    users = [each for each in account.mentions if each.piece.kind == Kind.FORMULA and "r" in each.piece.names]
    if not users or "r" in values.definitions:
        return
    middle = (domain.x0 + domain.x1) / 2, (domain.y0 + domain.y1) / 2
    told = DISTANCE.search(account.text)
    if not told:
        if middle != (0, 0) or account.find("initial.centre", "source.centre"):
            unclear(users[0], "Say from which point r is the distance")
        return
    following = re.split(r"[.;,] (?!-?\d)| and ", account.text[told.end() :][:50])[0]
    places = [
        each
        for each in account.mentions
        if each.part in ("centre", "middle", "origin") and 0 <= each.piece.span[0] - told.end() < len(following)
    ]
    account.mentions = [each for each in account.mentions if each not in places]
    if points := [each for each in places if each.piece.kind == Kind.PAIR]:
        x, y = values.numbers(points[0])
        values.centre = x, y
    elif re.match(r"the (?:\w+'s )?(?:cent|middle)", following):
        values.centre = middle
    elif not following.startswith("the origin"):
        unclear(users[0], "Say from which point r is the distance")
