"""Hold the finished problem against the text's plain words, whatever roles the tagger gave them."""

import math
import re
from itertools import pairwise

import numpy as np

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import Formula
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import Advection, Diffusion, Reaction, SelfAdvection, Source
from pdetext_lib.problems.walls import SIDES, Robin
from pdetext_lib.text.reader.mentions import Account, Mention, Refusal, outside, unclear
from pdetext_lib.text.reader.pieces import Kind, Piece
from pdetext_lib.text.reader.roles import NONE, OUTSIDE, VALUES

AT_REST = r"\b(?:quiescent|motionless|(?:at|from) rest|(?:initially|dead|starts?) still|still fluid)\b"
LOSS = r"\b(?:consum\w+|uptake|deplet\w+|remov\w+|withdraw\w+|(?<!heat )sink|destroy\w+|degrad\w+|mortality)\b"
DEFAULT_WANTED = r"\b(?:random|usual|default|benchmark|whatever|any initial)\b"
FOREIGN = (
    r"\b(?:coriolis|beta.plane|friction(?! (?:heat|feed|generat|deliver|produc|suppl|warm))|drag|buoyan\w+"
    r"|surface tension|magnetic|latent heat|chemotax\w+|stochastic|smagorinsky|eddy model|fractional"
    r"|backwards? in time|(?<!counter.)(?<!co.)rotating (?:\w+ ){0,3}(?:tank|basin|frame|table|planet)"
    r"|constant harvest\w*)\b"
)
OPERATION = (  # words that change a value or the axes, and that nothing here carries out
    r"\b(?:(?:absolute value|modulus|reciprocal|inverse|logarithm|negative|positive part|cube) of|clipped|truncated at"
    r"|the square of(?= ?(?:sin|cos|exp|tanh))|(?<=\) )(?:squared|cubed)|normali[sz]ed (?:to|so)|total (?:mass|amount)"
    r"|(?<!per )unit (?:mass|integral)(?! dens)|y(?:.axis)? (?:point\w+|increas\w+|measured|running) down\w*)\b"
)
FIGURE = (  # unless an inequality follows, which draws it inside the rectangle
    r"\b(?:triangle|trapez\w+|parallelogram|rhomb\w+|(?:pent|hex|oct|poly)agon\w*|polygon\w*|wedge|semi.?circ\w+"
    r"|sector|hypotenuse|(?:quarter|half).(?:circle|dis[ck])|(?:rounded|curved|slanted|chamfered) (?:corner|edge"
    r"|wall)s?|drilled|cut (?:out|away|off)|punched)\b(?![^.<>≤≥]{0,40}(?:[<>≤≥]|\\[lg]e))"
)
EVERY_WALL = r"\b(?:all (?:of )?(?:the |its )?(?:four |4 )?|every )(?:edge|wall|side|face|boundar)\w*"
EXCEPTION = r"\b(?:except\w*|but|save|apart|aside|other|besides|bar|however|until|was|were|then|overrid\w+)\b"
FEW_WALLS = r"\b(?:its|the|all) (?:three|five|six) (?:edges|walls|sides)\b"
SQUARE = r"\bsquare (?:plate|domain|box|sheet|slab|tank|basin|room|pond|pool|dish|chip|bar|section)\b"
MOTION = r"\b(?:winds?|breeze|velocity|advect\w+|carried|drift\w*|swept|blow[ns]|shear flow|(?:a|the) current(?= of))\b"
LABELS = {  # a value straight after one of these words must have one of the roles
    r"wind|velocity|speed": ("flow", "initial.u", "initial.v", "wall", "symbol"),
    r"diffusivity|viscosity|conductivity|density of the \w+": ("material", "symbol"),
    r"source(?: term)?|forcing": ("source", "symbol", "reaction"),
    r"initial (?:temperature|concentration|value|state|condition|depth)": ("initial", "symbol"),
    r"decay rate|half.life|growth rate": ("reaction", "symbol"),
}
SLOPE_NAME = re.compile(r"^d\w_?d[xyn]|grad|flux|slope|deriv|neum|^q_", re.I)
REMARK = re.compile(  # a sentence, after the first, that says something of the system
    r"(?<=\. )(?:It|There|(?:The|Its|An?|More|Some|\w+ \w+, the)\b[^.?]{0,30}?\b(?:plate|sheet|slab|edge|wall|side"
    r"|face|tank|floor|bed|water|fluid|dye|diffusi\w+|square|domain|surface|insulation|heater|source"
    r"|flow)s?)\b[^.?\n]*\.(?!\S)"
)
IDLE = re.compile(  # in a remark that changes nothing
    r"\b(?:rest|still|flat|level|horizontal|negl\w+|ignor\w+|no|not|nothing|made of|homogeneous|uniform|isotropic"
    r"|constant|incompressible|newtonian|thin|wanted|required|shown|plot\w*|should|would|is for|I|my|we|our|you|steers"
    r"|dam breaks)\b",
    re.I,
)
MOVING_SOURCE = (
    r"\b(?:(?:moving|travell?ing|scanning) (?:\w+ )?(?:source|heater|laser|torch|beam)|(?:source|heater|laser|torch"
    r"|beam|iron|emitter)(?:(?!fluid|water|air|wind|flow|stream|river|plate|sheet)[^.;,]){0,60} (?:moves|dragged|scans"
    r"|travels|sweeps))\b"
)
CHANGING = (
    r"\b(?:pulsed|pulsating|seasonal\w*|diurnal|thermostat.controlled|intermittent\w*|halfway through|tidal current"
    r"|(?:edge|wall|side|face|boundary|source|wind)s? (?:\w+ )?(?:oscillat|fluctuat)\w+"
    r"|(?:ambient|air|surroundings?|bath|oven|furnace|coolant)\b(?:[^.;]|\.\d){0,120}?"
    r" (?:cools|warms|rises|falls|drops) (?:\w+ly )?(?:from|by|at) (?:[^.;]|\.\d){0,25}"
    r"(?:per |an |each |every )(?:second|minute|hour|day)"
    r"|(?:edge|wall|side|face|boundary)s? (?:slowly|gradually|steadily) (?:cool|warm|heat)s?)\b"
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
    "time": r"\b(?:steady.state|equilibrium|eventually|in the long run|after|until|later|steps|t ?= ?[0.]*[1-9]\d*)\b",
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
    if words := account.words(MOVING_SOURCE) or account.words(CHANGING):
        outside(words, OUTSIDE["time"])
    if words := account.words(FIGURE):
        unclear(account.quoted(words), "The region must be a rectangle, and a shape in it needs inequalities")
    if words := account.words(OPERATION):
        unclear(words, "Write it as a formula, with x to the right and y upward")
    for mention in account.find("wall.zero", "wall.periodic", "wall.insulated", "wall.open", "wall.solid"):
        if NEGATION.search(account.before(mention, 16)) and not re.match("exchang|let|leak|lose", mention.piece.text):
            unclear(account.quoted(mention), "Say which condition does hold")
    for mention in account.mentions:
        for label, roles in LABELS.items() if mention.role in VALUES and not mention.piece.name else ():
            found = re.search(rf"\b(?:{label})(?: is| of|:| =)? \$?$", account.before(mention, 40), re.I)
            if found and not mention.role.startswith(roles):
                unclear(account.quoted(mention), "Say what this value is")
        if mention.role == "wall.value" and SLOPE_NAME.search(mention.piece.name):
            unclear(mention, "Write the wall's condition as in du/dn = 0")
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
    if account.find("domain") and account.find("time"):
        _check_remarks(account)
    starts = [mention.piece.span[0] for mention in account.find("side")]
    for found in LISTED_WALL.finditer(account.text):
        if starts and not any(found.start() <= start < found.end() for start in starts):
            unclear(Mention(NONE, Piece(found[0], found.span())), "Say which side that is: left, right, bottom or top")


def check_problem(account: Account, problem: Problem) -> None:
    if not math.isclose(problem.domain.width, problem.domain.height) and (words := account.words(SQUARE)):
        raise Refusal(f"Contradictory: the text says {words}, and gives it unequal sides. Keep one.", words)
    _check_motion(account, problem)
    _check_walls(account, problem)
    _check_losses(account, problem)


def _check_remarks(account: Account) -> None:
    """In a whole problem, a sentence about the system must have given something to it."""
    used = [each.piece for each in account.mentions if each.topic != "side" or each.part in ("inlet", "outlet")]
    used += [piece for piece in account.pieces if piece.kind != Kind.WORD]
    for found in REMARK.finditer(account.text):
        if not IDLE.search(found[0]) and not any(found.start() <= piece.span[0] < found.end() for piece in used):
            unclear(
                Mention(NONE, Piece(found[0], found.span())), "Say what this changes, with its value, or leave it out"
            )


def _check_motion(account: Account, problem: Problem) -> None:
    """A text that speaks of a flow must not end as a problem in which nothing is carried."""
    is_still = problem.term(Diffusion) and not problem.term(Advection) and not problem.term(SelfAdvection)
    is_explained = account.find("law.written", "without.flow") or any(isinstance(each, Robin) for each in problem.walls)
    if is_still and not is_explained and (words := account.words(MOTION)):
        unclear(account.quoted(words), "Give the flow as one uniform velocity, or leave it out")


def _check_walls(account: Account, problem: Problem) -> None:
    """Words such as "all four edges" must agree with how many walls share a condition."""
    kinds = {type(wall) for wall in problem.walls}
    if len(kinds) > 1 and (words := account.words(EVERY_WALL)) and not re.search(EXCEPTION, account.text, re.I):
        raise Refusal(f"Contradictory: the text speaks of {words}, and gives one of them another condition. Keep one.")
    if len(set(problem.walls)) == 1 and (words := account.words(FEW_WALLS)):
        outside(words, OUTSIDE["shape"])


def _check_losses(account: Account, problem: Problem) -> None:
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
