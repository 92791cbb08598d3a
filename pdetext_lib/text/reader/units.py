"""Find a unit in text, and convert with Pint. A unit is held as text that is built from the names below alone."""

import re
from functools import cache
from typing import Any

PREFIXES = {"n": "nano", "μ": "micro", "u": "micro", "m": "milli", "c": "centi", "d": "deci", "k": "kilo", "M": "mega"}
DEGREE = r"(?:°|[Dd]eg(?:rees?|\.)?) ?"
SPELLINGS = {
    "degC": rf"{DEGREE}(?:[Cc]elsius|centigrade|[Cc])|[Cc]elsius|C",
    "degF": rf"{DEGREE}(?:[Ff]ahrenheit|F)|[Ff]ahrenheit|F",
    "kelvin": rf"(?:{DEGREE})?(?:[Kk]elvins?|K)",
    "degree": r"°|deg(?:rees?)?",
    "micrometer": r"microns?",
    "inch": r"inch(?:es)?|in(?=\^2|\.? (?:by|wide|long|high|tall|square|[x×] \d+ in)\b)",
    "foot": r"f(?:oo|ee)?t",
    "yard": r"yards?|yd",
    "mile": r"miles?|mi",
    "mph": r"mph",
    "kph": r"kph|kmh",
    "knot": r"knots?",
    "hectare": r"hectares?|ha",
    "minute": r"minutes?|mins?",
    "hour": r"hours?|hrs?|h",
    "day": r"days?|d",
    "week": r"weeks?|wk",
    "fortnight": r"fortnights?",
    "month": r"months?",
    "year": r"years?|yrs?|annum|(?<=m/)a|(?<=m\^2/)[ay]",
    "decade": r"decades?",
    "century": r"century|centuries",
    "kiloyear": r"kyr|ka",
    "megayear": r"Myr|Ma",
    "ppm": r"ppmv?",
    "ppb": r"ppb",
    "percent": r"(?:(?:wt|vol|mol|at)\.? ?)?%(?! [\d(]| [xy]\b)",
    "Btu": r"B[Tt][Uu]",
    "pound": r"lbm?",
    "centipoise": r"cP",
    "centistokes": r"cSt",
    "bar": r"bar",
    "count": r"cells|individuals|animals|insects|plants|particles|atoms|CFU|psu|PSU"
    r"|[a-z]{4,12}(?= ?(?:/|per) ?(?:(?:[kcm]?m)\^?[23]|square |ha\b|hectare))",
}
PREFIXED = {  # the symbol, and the word
    "meter": ("m", "met(?:er|re)s?"),
    "second": ("s", "sec(?:ond)?s?"),
    "gram": ("g", "grams?"),
    "liter": ("[Ll]", "lit(?:er|re)s?"),
    "mole": ("mol", "moles?"),
    "molar": ("M", "molar"),
    "watt": ("W", "watts?"),
    "joule": ("J", "joules?"),
    "calorie": ("cal", "calories?"),
    "pascal": ("Pa", "pascals?"),
    "becquerel": ("Bq", "becquerels?"),
    "hertz": ("Hz", "hertz"),
    "volt": ("V", "volts?"),
}
for _name, (_symbol, _word) in PREFIXED.items():
    SPELLINGS[_name] = f"{_word}|{_symbol}"
    for _short, _long in PREFIXES.items():
        if _long + _name not in ("decisecond", "centisecond", "megasecond", "decimolar"):
            SPELLINGS[_long + _name] = f"{_long}{_word}|[{_short}{'u' * (_short == 'μ')}]{_symbol}|" + SPELLINGS.get(
                _long + _name, "(?!)"
            )

ATOM = re.compile("|".join(rf"(?P<{name}>{spelling})(?:(?![^\W23]|')|(?=K\b))" for name, spelling in SPELLINGS.items()))
POWER = re.compile(r"(?:\^|\*\*)(?:[{(](-?\d)[})]|(-?\d))|(-?[123])(?![\d.]\d|\d)| (squared|cubed)")
JOINT = re.compile(r"(?P<over> ?/ ?| per )(?P<open>\()?|(?P<times> ?[·*] ?|[.-](?=\S))|(?P<space> *)")
LEAD = re.compile(r" {0,3}(?:(?P<over>1? ?/ ?|per |inverse )|(?:of )?an? (?=[a-z]{3})|-(?=[a-z]{2}))?")
SHAPE = re.compile(r"(square|sq\.?|cubic) ")
TEMPERATURES = ("degC", "degF", "kelvin")
NEVER_ALONE = ("liter", "gram", "count", "deciliter")  # "2 L" and "0.5 g" are products of symbols


def match_unit(text: str, position: int) -> tuple[str, int] | None:
    """The unit that starts here, and its end. All that follows a slash divides, as in "W/m K"."""
    lead = LEAD.match(text, position)
    assert lead
    powers: list[tuple[str, int]] = []
    sign, cursor, end, bracket, loose = -1 if lead["over"] else 1, lead.end(), position, False, False
    while True:
        shape = SHAPE.match(text, cursor)
        atom = ATOM.match(text, shape.end() if shape else cursor)
        if not atom or not atom.lastgroup:
            break
        raised = POWER.match(text, atom.end())
        power = _exponent(raised[raised.lastindex or 0] if raised else shape[1] if shape else "1")
        name = atom.lastgroup
        in_product = (
            sign < 0 and name in TEMPERATURES and any(each.endswith(("watt", "joule", "Btu")) for each, _ in powers)
        )
        if loose and not (power < 0 or bracket or in_product or powers[-1][0].endswith("pascal")):
            break
        if name == "millisecond" and power < 0:  # ms^-1
            powers.append(("meter", 1))
            name = "second"
        powers.append((name, sign * power))
        end = raised.end() if raised else atom.end()
        if bracket and text[end : end + 1] == ")":
            end, bracket = end + 1, False
        joint = JOINT.match(text, end)
        assert joint
        sign = -1 if joint["over"] else sign
        bracket, loose, cursor = bracket or bool(joint["open"]), not joint["over"], joint.end()
    if (
        not powers
        or (len(powers) == 1 and powers[0][0] in NEVER_ALONE and sign > 0)
        or (re.match(r" ?=", text[end : end + 2]) and len(powers) == 1 and end - lead.end() == 1)
    ):
        return None
    if len(powers) == 1 and powers[0][1] == 1:
        return powers[0][0], end
    return " * ".join(f"{difference(name)} ** {power}" for name, power in powers), end


def _exponent(written: str) -> int:
    return 3 if written.startswith("cub") else 2 if written.startswith("sq") else int(written)


def difference(unit: str) -> str:
    """The unit of a difference, or of a factor: a degree without its offset."""
    return {"degC": "kelvin", "degF": "degR", "degree": "kelvin"}.get(unit, unit)


@cache
def _registry() -> Any:
    import pint  # takes a second, and most texts have no units

    registry: Any = pint.UnitRegistry()
    registry.define("ppb = 1e-9")
    return registry


@cache
def _unit(unit: str) -> Any:
    return _registry().Unit(unit)


@cache
def dimension(unit: str) -> tuple[tuple[str, float], ...]:
    return tuple(sorted(_unit(unit).dimensionality.items())) if unit else ()


@cache
def si_factor(unit: str) -> float:
    return tidy(_registry().Quantity(1.0, _unit(difference(unit))).to_base_units().magnitude)


def convert(value: float, unit: str, to: str) -> float:
    return tidy(_registry().convert(value, _unit(unit), _unit(to)))


def tidy(value: float) -> float:
    """Without the rounding noise of a conversion."""
    return float(f"{value:.14g}")


OF_LENGTH = ((("[length]", 1),), (("[length]", -1),), (("[length]", 2),), (("[length]", -2),))


def alike(unit: str, other: str) -> bool:
    return dimension(unit) == dimension(other)


def atoms(unit: str, like: str) -> list[str]:
    """The lengths, or the times, that a unit is made of. A concentration or a material datum has none that count."""
    names = re.findall(r"[A-Za-z]+", unit)
    if dict(dimension(unit)).keys() - {"[length]", "[time]"} or dimension(unit) in OF_LENGTH[3:]:
        return []
    return [name for name in names if alike(name, like)]


def is_amount(unit: str) -> bool:
    """Whether it is a temperature or a concentration."""
    powers = dict(dimension(unit))
    per_volume = powers.pop("[length]", 0) in (-2, -3) and powers.keys() <= {"[mass]", "[substance]"}
    return bool(unit) and (per_volume or unit in ("ppm", "ppb", "degree", *TEMPERATURES) or "becquerel" in unit)


def field_unit(unit: str, is_level: bool) -> str:
    """The field's unit, from that of a level or else of a rate or a gradient; nothing if it cannot be one."""
    if not is_level:
        unit = unit.rpartition(" * ")[0]
        return unit if unit and (is_amount(unit) or alike(unit, "kelvin") or not dimension(unit)) else ""
    if is_amount(unit) or any(alike(unit, other) for other in ("meter", "pascal", "volt")) or not dimension(unit):
        return unit
    return next((base for base in ("meter / second", "1 / second") if alike(unit, base)), "")


def written(unit: str) -> str:
    return f"{_unit(unit):~P}"
