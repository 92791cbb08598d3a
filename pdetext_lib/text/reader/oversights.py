"""Hold the finished problem against the text's plain words, whatever roles the tagger gave them."""

import numpy as np

from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import Reaction, Source
from pdetext_lib.text.reader.mentions import Account, unclear

AT_REST = r"\b(?:quiescent|motionless|(?:at|from) rest|(?:initially|dead|starts?) still|still fluid)\b"
LOSS = r"\b(?:consum\w+|uptake|deplet\w+|remov\w+|withdraw\w+|(?<!heat )sink|destroy\w+|degrad\w+|mortality)\b"
DEFAULT_WANTED = r"\b(?:random|usual|default|benchmark|whatever|any initial)\b"
SPOKEN_OF = {  # words that speak of a part, which may then not be assumed
    "initial": r"\b(?:initial\w*|start\w*|begin\w*|at first|at t ?= ?0(?![.\d]))",
    "boundary": r"\b(?:walls?|edges?|boundar\w+|borders?|rim|sides|faces|bcs?)\b",
    "time": r"\b(?:steady.state|equilibrium|eventually|in the long run|after|until|later)\b",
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
