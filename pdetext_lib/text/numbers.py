"""Find the numbers in a text, however they are spelled.

A dash is a sign only where it cannot be an operator or punctuation: "a = -0.5" holds -0.5, while "Δu - 0.5 u u_x"
and "walls - 0.5" hold 0.5 and keep their dash for the reader to judge.
"""

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext

PLACEHOLDER = "[NUM]"
BLANK = "[??]"


@dataclass(frozen=True)
class Number:
    """A value and its place, `text[start:end]`. The value of a blank is NaN."""

    value: float
    start: int
    end: int


_UNITS = "zero one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_COUNTS = (
    {word: count for count, word in enumerate(f"{_UNITS} {_TEENS}".split())}
    | {word: 10 * count for count, word in enumerate(_TENS.split(), start=2)}
    | {"nought": 0, "naught": 0, "nil": 0, "oh": 0, "unity": 1, "a": 1, "an": 1}
)
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_PARTS = (
    {"half": 2, "halves": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7}
    | {"eighth": 8, "ninth": 9, "tenth": 10, "twentieth": 20, "fiftieth": 50}
    | {f"{word}th": scale for word, scale in _SCALES.items()}
)
_ORDINALS = {"first": 1, "second": 2} | _PARTS

# One character for one, so that positions survive.
_PLAIN = str.maketrans("−–‐‑‒﹣－＋\u00a0\u2009\u202f×·⋅∙∗✕", "-------+ ''*·····")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")

_DIGIT_WORD = f"(?:{'|'.join(_UNITS.split())}|nought|naught|oh)\\b"
_SMALL = (
    f"(?:(?:{'|'.join(_TENS.split())})(?:[- ](?:{'|'.join(_UNITS.split()[1:])})\\b)?"
    f"|{'|'.join(f'{_TEENS} {_UNITS}'.split())}|nought|naught)\\b"
)
_SCALE = f"(?:{'|'.join(_SCALES)})\\b(?!-\\w+ths\\b| \\w+th\\b|-\\w+th\\b)"
_CARDINAL = f"(?:(?:{_SMALL}|a)(?:[- ]{_SCALE}(?:(?: and)? {_SMALL}(?! ?point))?)+|{_SMALL})"
_PART = f"(?:{'|'.join(_PARTS)})s?\\b(?![- ](?:order|time|run|case|try|attempt)\\b)"
_WORDS = (
    f"(?:(?:{_CARDINAL}|oh) )?point(?: (?:{_SMALL}|{_DIGIT_WORD}))+|{_CARDINAL}|unity\\b|nil\\b|(?<=per ){_SCALE}"
    f"|an?(?=[- ](?:{_SMALL}[- ])?(?:hundred[- ])?{_PART})"
)
_DIGITS = (
    r"(?P<grouped>[1-9]\d{0,2}(?:(?:,|\{,\}|\\,|['_]| (?=000))\d{3})+(?:\.\d+)?(?!\d))"
    r"|(?P<comma>\d+(?:,|\{,\})\d+(?!\d|\.\d)|0·(?!10\W{0,3}-)\d+)"
    r"|\d+(?:\.\d+(?:(?:'|\\,)\d+)*|\.(?=[ed][-+]?\d))?|(?<![\w.])\.\d+"
)
_GAP = r"(?:[ '~$]|\\[,;! ]){0,3}"
_INDEX = r"(?:[{(] ?[-+]? ?\d+ ?[})]|[-+]? ?\d+(?!\.?\d))"
_RAISED = rf"(?: ?(?:\^|\*\*) ?{_INDEX}|[⁻⁺-]?[⁰¹²³⁴-⁹]+|<sup>-?\d+</sup>)"
_SPOKEN_INDEX = rf"(?:(?:minus|negative) |-)?(?:\d+(?:st|nd|rd|th)?|{_SMALL}|(?:{'|'.join(_ORDINALS)})\b)"
_SPOKEN_RAISED = rf" (?:raised )?to the (?:power (?:of )?)?{_SPOKEN_INDEX}(?: power\b)?"

_START = re.compile(
    r"\[\?\?\]|\.?\d|[½⅓⅔¼¾⅕⅛⅒]|\\[dt]?frac"
    rf"|\b(?=[a-z])(?:{'|'.join(word for word in _COUNTS if len(word) > 2)}|point|half|oh(?= point)"
    rf"|an?(?=[- ](?:{'|'.join([*_PARTS, *_SCALES, 'ten'])})))\b",
    re.I,
)
_BASE = re.compile(rf"(?P<digits>{_DIGITS})|(?P<words>{_WORDS})|(?P<half>half\b(?![- ]\w*(?:way|width)))", re.I)
_EXPONENT = re.compile(
    rf"(?:[ed]|\\(?:mathrm|text)\{{e\}})(?P<a>[-+]?\d+|\{{[-+]?\d+\}}|\([-+]?\d+\))| ?e ?(?P<b>[-+] ?\d+)"
    rf"| e (?P<c>(?:minus|negative) (?:\d+|{_SMALL}))|e\^(?P<d>\{{?-\d+\}}?)"
    rf"|{_GAP}(?:[x*·]|\\times|\\cdot|times){_GAP}(?:10|ten)(?P<e>{_RAISED}|{_SPOKEN_RAISED}|-\d+|e-\d+)",
    re.I,
)
_POWER = re.compile(rf"{_RAISED}|{_SPOKEN_RAISED}", re.I)
_SHARE = re.compile(rf"(?:(?:(?<=half)| of) a)?[- ](?P<part>(?:{_SMALL}[- ])?(?:hundred[- ])?{_PART})", re.I)
_MULTIPLE = re.compile(rf" (?P<scale>{_SCALE})", re.I)
_AND_SHARE = re.compile(rf" and (?P<count>an?|{_SMALL})[- ](?P<part>{_PART})| ?(?P<glyph>[½⅓⅔¼¾⅕⅛⅒])", re.I)
_PERCENT = re.compile(r" ?(?:\\?%|(?:(?<= )(?:of )?(?:a|one) )?per ?cent\b)|(?P<mille> ?(?:‰|per mille?\b))", re.I)
_OVER = re.compile(
    r" ?[/⁄÷] ?| (?:over|divided by|parts? (?:in|per)|per(?= (?:hundred|thousand|million))) "
    r"| in (?=a (?:hundred|thousand|million))",
    re.I,
)
_FRACTION = re.compile(r"\\[dt]?frac ?(?:\{ ?(-?\d[^{}]{0,20}) ?\} ?\{ ?(\d(?:[^{}]|\{-?\d+\}){0,20}) ?\}|(\d)(\d))")
_NAME_AFTER = re.compile(r"(?:[- ]?d|st|nd|rd|th)\b(?! ?[=:/_^(])|[- ](?:spatial |space )?dim", re.I)
_NAME_BEFORE = re.compile(r"(?:(?:\^|\w\*\*)[{(]?-?|_\{|\bnon[- ])$", re.I)
_SIGN = re.compile(
    r"(?:(?<![\w)\]}|'²³-])[-+—]|(?<=[=(\[{,;:≈] )[-+] |(?<=[=(\[{≈])[-+] |\$-\$"
    r"|\b(?:minus|negative|neg\.?|positive)[- ])\$?$",
    re.I,
)
_PAIR = re.compile(r"[(\[<{]-?(\d+),(?!0\d)(\d+)(?:,\d)?[)\]>}]")
_DECIMAL_COMMA = re.compile(r"(?<![\d.(\[])0,\d+(?!\d*\.\d)")


def find_numbers(text: str) -> list[Number]:
    """Every number and blank, in order. Digits that belong to a name (u_0, ∇^2, 2D, x1) are left alone."""
    plain = text.translate(_PLAIN)
    numbers: list[Number] = []
    position = 0
    with localcontext(Context(traps=[])):
        while found := _START.search(plain, position):
            start = found.start()
            if found[0] == BLANK:
                numbers.append(Number(math.nan, start, position := found.end()))
                continue
            value, end = _quotient(plain, start) or (None, found.end())
            if value is not None and not value.is_nan() and not _in_name(plain, start, end):
                if sign := _SIGN.search(plain, max(position, start - 10), start):
                    start = sign.start()
                    value = value if sign[0].lower().startswith(("+", "pos")) else -value
                numbers.append(Number(float(value), start, end))
            position = end
    return numbers


def mask_numbers(text: str) -> tuple[str, list[Number]]:
    """The text with one `PLACEHOLDER` for each number, and the numbers."""
    numbers = find_numbers(text)
    edges = [0, *(edge for number in numbers for edge in (number.start, number.end)), len(text)]
    between = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return PLACEHOLDER.join(piece.replace(PLACEHOLDER, "(NUM)") for piece in between), numbers


def _in_name(text: str, start: int, end: int) -> bool:
    written = text[start:end]
    if _NAME_BEFORE.search(text, max(0, start - 5), start):
        return True
    if (written.isdigit() or written.isalpha()) and _NAME_AFTER.match(text, end):
        return True
    before = text[max(0, start - 8) : start]
    glued = before[-1:].isalpha() or before.endswith("_")
    return glued and written.isdigit() and not re.search(r"(?:\dx|\\(?:approx|sim|cdot|times))$", before, re.I)


def _quotient(text: str, start: int) -> tuple[Decimal, int] | None:
    """A number with its denominator. A slash before a value of at most 1 separates a pair, as in "x/y 0.5/0.3"."""
    if fraction := _FRACTION.match(text, start):
        top, bottom = (part.strip() for part in fraction.groups() if part)
        above, below = _scaled(top.lstrip("-"), 0), _scaled(bottom, 0)
        if not (above and below and above[1] == len(top.lstrip("-")) and below[1] == len(bottom)):
            return None
        return _with_suffix(text, (-1 if top[0] == "-" else 1) * above[0] / below[0], fraction.end())
    above = _scaled(text, start)
    over = _OVER.match(text, above[1]) if above else None
    below = _scaled(text, over.end()) if over else None
    if above and below and above[0] != 0 and below[0] > 1:
        return above[0] / below[0], below[1]
    return above


def _scaled(text: str, start: int) -> tuple[Decimal, int] | None:
    if start < len(text) and text[start] in "½⅓⅔¼¾⅕⅛⅒":
        return Decimal(unicodedata.numeric(text[start])), start + 1
    base = _BASE.match(text, start)
    if not base:
        return None
    if base["half"]:
        return _with_suffix(text, Decimal("0.5"), base.end())
    if base["words"]:
        return _with_suffix(text, _spoken(base["words"]), base.end())
    if "," in base[0] and _separates(text, start):
        return Decimal(base[0].split(",")[0]), start + base[0].index(",")
    if base["comma"] or (base["grouped"] and re.fullmatch(r"\d,(?!000)\d{3}", base[0]) and _DECIMAL_COMMA.search(text)):
        return _with_suffix(text, Decimal(re.sub(r"\D+", ".", base[0])), base.end())
    return _with_suffix(text, Decimal(re.sub(r"[^\d.]", "", base[0])), base.end())


def _separates(text: str, start: int) -> bool:
    """Whether the comma of "(1,0)" or "[0,10]" divides two numbers. Among decimal commas, "(0,5)" is one."""
    opening = start - 1 - (text[start - 1 : start] == "-")
    pair = _PAIR.match(text, opening) if opening >= 0 else None
    if not pair:
        return False
    return pair[2] in ("0", "1") or text[opening] == "[" or not _DECIMAL_COMMA.search(text)


def _with_suffix(text: str, value: Decimal, end: int) -> tuple[Decimal, int]:
    if found := _EXPONENT.match(text, end):
        value, end = value * 10 ** _index(found[found.lastgroup or 0]), found.end()
    elif (found := _POWER.match(text, end)) and (value == 10 or _index(found[0]) < 0):
        value, end = value ** _index(found[0]), found.end()
    elif found := _AND_SHARE.match(text, end):
        glyph = found["glyph"]
        share = Decimal(unicodedata.numeric(glyph)) if glyph else _spoken(found["count"]) / _spoken(found["part"])
        return _with_suffix(text, value + share, found.end())
    elif found := _SHARE.match(text, end):
        value, end = value / _spoken(found["part"]), found.end()
    elif found := _MULTIPLE.match(text, end):
        value, end = value * _spoken(found["scale"]), found.end()
    if found := _PERCENT.match(text, end):
        value, end = value / (1000 if found["mille"] else 100), found.end()
    return value, end


def _index(written: str) -> Decimal:
    """The exponent in "^{-3}", "⁻³" or " to the minus third"."""
    written = written.translate(_SUPERSCRIPTS).lower()
    digits = re.search(r"\d+", written)
    size = Decimal(digits[0]) if digits else _spoken(written)
    return -size if re.search(r"(?<![a-z])-|e-\d|minus|negative", written) else size


def _spoken(words: str) -> Decimal:
    """The value of "two hundred and five" or "zero point zero four"; "ten-thousandths" gives 10,000."""
    whole, _, decimals = words.casefold().partition("point")
    total = group = 0
    for word in re.findall(r"[a-z]+", whole):
        scale = _SCALES.get(word) or _ORDINALS.get(word) or _ORDINALS.get(word.removesuffix("s"))
        if not scale:
            group += _COUNTS.get(word, 0)
        elif scale < 1000:
            group = max(group, 1) * scale
        else:
            total, group = total + max(group, 1) * scale, 0
    digits = "".join(str(_spoken(part)) for part in re.findall(f"{_SMALL}|{_DIGIT_WORD}", decimals))
    return Decimal(total + group) + Decimal(f"0.{digits or 0}") if digits else Decimal(total + group)
