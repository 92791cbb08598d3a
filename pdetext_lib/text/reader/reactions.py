"""The reaction polynomial, from its formula or from rates of growth and decay."""

import math

from pdetext_lib.text.reader.laws import REACTION, Coefficients
from pdetext_lib.text.reader.mentions import Account, Mention, agreed, missing, outside, unclear
from pdetext_lib.text.reader.pieces import Kind
from pdetext_lib.text.reader.roles import OUTSIDE, RATE, Measure
from pdetext_lib.text.reader.states import SINK
from pdetext_lib.text.reader.trees import names_in
from pdetext_lib.text.reader.values import Values

SECOND_ORDER = r"second.order (?:reaction|decay|loss|consumption|rate|kinetics|recombination|process)|bimolecular"


def read_reaction(account: Account, values: Values, found: Coefficients) -> None:
    def stated(part: str, measure: Measure | None = None) -> float | None:
        return agreed(
            f"the {part}",
            [(values.number(each, measure), account.quoted(each)) for each in account.find(f"reaction.{part}")],
        )

    mentions = account.take("reaction")
    named = account.take("law.logistic", "law.allen_cahn", "law.bistable", "law.reaction")
    for mention in account.find("reaction.formula"):
        terms = polynomial_of(mention, values)
        if SINK.search(account.before(mention, 60)) and _highest(terms) > 0:
            terms = {name: -value for name, value in terms.items()}
        found.claim(mention, **terms)
    rates = [mention for mention in mentions if mention.part != "formula"]
    if not rates and (not named or found.mentions(*REACTION)):
        return
    growth, capacity, threshold = stated("growth"), stated("capacity"), stated("threshold")
    if doubling := stated("doubling"):
        growth = math.log(2) / doubling
    losses = [(abs(_rate(each, values)), each) for each in account.find("reaction.decay")]
    for mention in account.find("reaction.half_life", "reaction.lifetime"):
        time = values.number(mention) or unclear(mention, "A lifetime must be above 0")
        losses.append(((math.log(2) if mention.part == "half_life" else 1) / time, mention))
    decay = agreed("the decay rate", losses)
    kinds = {mention.part for mention in named}
    first = account.quoted((rates + named)[0])
    if growth is None and (decay is None or kinds - {"reaction"} or capacity or threshold):
        if not found.claims.keys() & REACTION:
            missing(first, "the reaction's rate, or its formula")
        return  # the words only repeat part of a written term
    rate = growth or 0.0
    if threshold is not None or "bistable" in kinds:
        if threshold is None or capacity not in (None, 1):
            missing(first, "the reaction's formula")
        polynomial = [-rate * threshold, rate * (1 + threshold), -rate]
        account.assumed["reaction"] = "rate × u (1 − u) (u − threshold)"
    elif "allen_cahn" in kinds or "cubic" in found.open:
        polynomial = [rate, 0.0, -rate]
        account.assumed["reaction"] = "rate × (u − u³)"
    elif capacity or "logistic" in kinds or found.mentions("quadratic"):
        polynomial = [rate, -rate / (capacity or 1), 0.0]
        if not capacity:
            account.assumed["carrying capacity"] = "1"
    else:
        polynomial = [rate, 0.0, 0.0]
    order = 1 if account.words(SECOND_ORDER) and not found.claims.keys() & REACTION else 0
    polynomial[order] -= decay or 0.0
    if target := stated("target"):
        found.claim(first, source=target * (decay or missing(first, "the rate at which it relaxes")))
    found.claim(first, **dict(zip(REACTION, polynomial, strict=True)))


def _highest(terms: dict[str, float]) -> float:
    """The coefficient of the highest power."""
    return next((terms[name] for name in reversed(REACTION) if terms[name]), 0.0)


def _rate(mention: Mention, values: Values) -> float:
    """Of "0.4" or of "0.4 u"."""
    if mention.piece.kind != Kind.SYMBOLIC or mention.piece.names <= values.definitions.keys() - {"u", "c"}:
        return values.number(mention)
    linear, *others = polynomial_of(mention, values).values()
    return linear if isinstance(linear, float) and not any(others) else unclear(mention, "Give one rate")


def polynomial_of(mention: Mention, values: Values) -> dict[str, float]:
    from pdetext_lib.text.reader.algebra import Expansion, U  # SymPy is slow to import

    unknown = sorted(names_in(mention.piece.tree) - values.definitions.keys() - {"pi", "e", "x", "y", "t"})
    names = [name for name in ("u", "c", "C", "T", "n", "N", "phi", "v", "P") if name in names_in(mention.piece.tree)]
    if not names + unknown:
        unclear(mention, "Write the reaction as a polynomial in u")
    expansion = Expansion(mention, values, ([name for name in names if name in unknown] + names + unknown)[0])
    terms = expansion.terms(mention.piece.tree)
    columns = {U: "linear", U**2: "quadratic", U**3: "cubic", 1: "source"}
    if terms.keys() - columns.keys():
        outside(mention, "is not a polynomial in the field, of the third degree at most")
    polynomial = dict.fromkeys(REACTION, 0.0)
    for product, coefficient in terms.items():
        value = expansion.value(coefficient)
        if value is None:
            missing(mention, "a value for each of its symbols")
        if not isinstance(value, float):
            outside(mention, OUTSIDE["space"])
        polynomial[columns[product]] = value * (
            1 if values.units_of(mention.piece.tree) else values.bare(mention, RATE)
        )
    return polynomial
