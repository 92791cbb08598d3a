"""Hold the finished problem against the text's plain words, whatever roles the tagger gave them."""

import re
from itertools import pairwise

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import Reaction, Source
from pdetext_lib.problems.walls import SIDES
from pdetext_lib.text.reader.mentions import Account, Mention, outside, unclear
from pdetext_lib.text.reader.pieces import Kind, Piece
from pdetext_lib.text.reader.roles import NONE, OUTSIDE

AT_REST = r"\b(?:quiescent|motionless|(?:at|from) rest|(?:initially|dead|starts?) still|still fluid)\b"
LOSS = r"\b(?:consum\w+|uptake|deplet\w+|remov\w+|withdraw\w+|(?<!heat )sink|destroy\w+|degrad\w+|mortality)\b"
DEFAULT_WANTED = r"\b(?:random|usual|default|benchmark|whatever|any initial)\b"
FOREIGN = (
    r"\b(?:coriolis|beta.plane|friction|drag|buoyan\w+|surface tension|magnetic|latent heat|chemotax\w+|stochastic"
    r"|constant harvest\w*)\b"
)
OPERATION = (  # words that change a value or the axes, and that nothing here carries out
    r"\b(?:(?:absolute value|modulus|reciprocal|inverse|logarithm|negative|positive part|cube) of|clipped|truncated at"
    r"|the square of(?= ?(?:sin|cos|exp|tanh))|(?<=\) )(?:squared|cubed)|normali[sz]ed (?:to|so)|total (?:mass|amount)"
    r"|(?<!per )unit (?:mass|integral)(?! dens)|y(?:.axis)? (?:point\w+|increas\w+|measured|running) down\w*)\b"
)
DRY = r"\bdry (?:bed|bottom|floor|land|ground)\b"
UNFINISHED = re.compile(
    r"(?:\b(?:at|from|and|or|of|the|an|is|are|by|until|to|equals?)|[=(\[+*/^]|\de-|\( ?-?[\d.]+,? ?-?[\d.]*) *$"
)
NEGATION = re.compile(r"(?:n't|\bnot|never|no longer|\bnon)[ -]$", re.I)
UNPARSED = re.compile(r"\\(?:[dt]?frac|sum|prod|int)\b|[∑∏∫]|(?:∂|\\partial)[^=.,;]{1,16}[-+][^=.,;]{1,30}=")
UNREAD_CONDITION = re.compile(  # between two sides
    r" (?:edge|wall|side|face|boundary) (?:is|has|[a-z]+s) [a-z ]+,? (?:and|while|but) (?:the )?"
)
LISTED_WALL = re.compile(  # one of several walls that share a condition
    r"\bthe [a-z]+ (?:edge|wall|face|side)(?= and (?:the \w+ )?(?:edge|wall|face|side))"
    r"|(?:(?<=edge and )|(?<=wall and )|(?<=face and )|(?<=side and ))the [a-z]+ (?:edge|wall|face|side)\b(?= are)",
    re.I,
)
SPOKEN_OF = {  # words that speak of a part, which may then not be assumed
    "initial": r"\b(?:initial\w*|start\w*|begin\w*|at first|at t ?= ?0(?![.\d]))",
    "boundary": r"\b(?:walls?|edges?|boundar\w+|borders?|rim|sides|faces|bcs?)\b",
    "time": r"\b(?:steady.state|equilibrium|eventually|in the long run|after|until|later|steps)\b",
    "forcing_amplitude": r"\b(?:forced|forcing|driven|stirr\w+)\b",
}


def gaps_in(account: Account, assumed: list[str]) -> dict[str, str]:
    """Each part that was given its default, although the text has words about it."""
    if account.words(DEFAULT_WANTED):
        return {}
    return {
        part: f"Not understood: {account.quoted(words)}. State the {part.replace('_', ' ')} more plainly."
        for part in assumed
        if part in SPOKEN_OF and (words := account.words(SPOKEN_OF[part]))
    }


def check_finished(text: str) -> None:
    if UNFINISHED.search(text[-30:]) and not re.search(r"\b(?:it|that|this|they|possible) (?:is|are) *$", text[-30:]):
        raise PdeTextError(f'Missing: the text ends at "{" ".join(text.split()[-3:])[-60:]}". Finish the sentence.')


def check_words(account: Account) -> None:
    """Refuse a term that the family lacks, an operation in words, and a wall or condition that was passed over."""
    if words := account.words(DRY):
        outside(words, "leaves part of the bed dry, and the depth must be positive")
    if words := account.words(FOREIGN):
        outside(account.quoted(words), OUTSIDE["equation"])
    if words := account.words(OPERATION):
        unclear(words, "Write it as a formula, with x to the right and y upward")
    for mention in account.find("wall.zero", "wall.periodic", "wall.insulated", "wall.open", "wall.solid"):
        if NEGATION.search(account.before(mention, 16)) and not re.match("exchang|let|leak|lose", mention.piece.text):
            unclear(account.quoted(mention), "Say which condition does hold")
    for first, second in pairwise(account.mentions):  # "D = 2 for x < 1"
        between = account.text[first.piece.span[1] : second.piece.span[0]].strip(" $")
        is_coefficient = first.topic in ("material", "flow", "reaction") and first.piece.kind != Kind.WORD
        if is_coefficient and second.part == "region" and between in ("for", "where", "if", "when", "in"):
            outside(account.quoted(second, 4), OUTSIDE["space"])
    for piece in account.pieces:
        if piece.kind == Kind.WORD and UNPARSED.match(account.text, piece.span[0]):
            unclear(account.quoted(Mention(NONE, piece)), "Write the formula out in full, with explicit brackets and *")
    for first, second in pairwise(account.find("side", "wall")):
        between = account.text[first.piece.span[1] : second.piece.span[0]]
        if first.part in SIDES and second.topic == "side" and UNREAD_CONDITION.fullmatch(between):
            unclear(account.quoted(second, 8), "Say which condition holds on each wall")
    starts = [mention.piece.span[0] for mention in account.find("side")]
    for found in LISTED_WALL.finditer(account.text):
        if starts and not any(found.start() <= start < found.end() for start in starts):
            unclear(Mention(NONE, Piece(found[0], found.span())), "Say which side that is: left, right, bottom or top")


def check_losses(account: Account, problem: Problem) -> None:
    """A text that speaks of a loss must not end as a problem whose source and reaction only add."""
    gains = []
    if source := problem.term(Source):
        x, y = problem.domain.axes((37, 41), offset=0.4142)
        gains.append(np.min(source.source(x[:, None], y) if isinstance(source.source, Formula) else source.source))
    if reaction := problem.term(Reaction):
        gains += [reaction.linear, reaction.quadratic, reaction.cubic]
    if not gains or min(gains) < 0 or account.find("law.written"):
        return
    for mention in account.find("source", "reaction"):
        if words := account.words(LOSS, beside=mention):
            unclear(account.quoted(words), "Give what is lost as a source or a reaction with a minus sign")
