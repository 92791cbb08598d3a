"""Cut a text into words and runs of mathematics."""

import re
from dataclasses import dataclass
from itertools import pairwise

from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.formulas import FUNCTIONS
from pdetext_lib.text.reader.notation import LETTERS, Rewritten
from pdetext_lib.text.reader.units import match_unit

MAX_BRACKETS = 40
SYNONYMS = {"ln": "log", "atan": "arctan", "atan2": "arctan2", "sgn": "sign", "minimum": "min", "maximum": "max"}
SYNONYMS |= dict.fromkeys(("laplace", "laplacian", "del2", "lapl"), "lap") | {"nabla": "grad", "gradient": "grad"}
OPERATORS = ("lap", "grad", "div", "curl")
CALLS = {*FUNCTIONS, *OPERATORS, "where", "sech", "heaviside", "indicator"}
ALSO_WORDS = {"where", "min", "max", "minimum", "maximum", "sign", "floor", "gradient", "laplace", "abs"}
GREEK_LETTERS = "".join(LETTERS.values())
SPELLED = "|".join(LETTERS)
LEXEME = re.compile(
    r"(?P<WORD>\d(?:-?[dD]|st|nd|rd|th)\b(?![-+]\d|/)|\b(?:[ie]\.[eg]\.|w/o?|\w+'\w+)(?!\w)|\.\.+|(?<=[A-Za-z]{2})(?<!pi)(?<!_..)-(?=[A-Za-z]{2}|[xy]\b)"
    r"|(?<=[^\W\d])-(?=(?!sin|cos|exp|tanh|sqrt|lap|div|" + SPELLED + r")[a-z]{3}))"
    r"|(?P<NUMBER>(?P<mantissa>\d+(?:\.\d+|\.(?=[eE][-+]?\d))?|(?<![\w.])\.\d+)"
    r"(?:[eEdD](?P<exponent>[-+]?\d+)"
    r"| *[x×*·] *10 ?(?:\^|\*\*(?! )) ?(?:[{(] ?(?P<braced>[-+]?\d+) ?[})]|(?P<bare>[-+]?\d+)))?)"
    rf"|(?P<NAME>(?<=[\dπ\])])[xX](?=[\d\[(])|(?<=\dpi)x(?=\d)"
    rf"|[{GREEK_LETTERS}](?:_[^\W_]+|\d+|[xy]\b(?<!π.))?|[^\W\d_{GREEK_LETTERS}](?:[^\W{GREEK_LETTERS}]|(?<=_).)*)"
    r"|(?P<POWER>\^|\*\*)|(?P<SIGN>[-+])|(?P<TIMES>[*·×/]|(?<= )%(?= ))|(?P<RELATION>[=<>≤≥∈])"
    r"|(?P<LOGIC>(?<=\)) ?[&|] ?(?=[(~]))|(?P<NOT>~(?=[(~]))|(?P<FRACTION>⌿)"
    r"|(?P<OPEN>[(\[{])|(?P<CLOSE>[)\]}])|(?P<COMMA>,|;(?= ?-?\d))|(?P<BAR>(?<! )\||\|(?! ))|(?P<OTHER>\S|\n)"
)
SYMBOL = re.compile(
    rf"(?:[^\W\d]|{SPELLED}|eps|lam)(?:_\w+|\d+|[xy])?|Re|Pe|Bi|Da|cp|h[uv]|gh|[uTcCw](?:t|xx|yy)", re.I
)
PRODUCT = re.compile(r"(pi|[A-Za-z])(?=(?:pi|[A-Za-z]){1,2}(?:_\w+)?$)")
OPERANDS = ("NUMBER", "NAME", "CLOSE", "END_BAR", "UNIT")
BEGINNINGS = ("NUMBER", "NAME", "FUNCTION", "OPEN", "BAR", "FRACTION")
ENGLISH = {
    "a",
    "i",
    "by",
    "my",
    "at",
    "it",
    "is",
    "in",
    "on",
    "of",
    "to",
    "as",
    "or",
    "and",
    "if",
    "the",
    "for",
    "ic",
    "bc",
}


@dataclass
class Lexeme:
    kind: str
    text: str
    start: int  # in the rewritten text
    end: int
    spaced: bool  # from the lexeme before it
    partner: int = 0  # for an opening bracket, how far ahead it closes


def runs(plain: Rewritten) -> list[list[Lexeme]]:
    """Each word alone, and each stretch of mathematics together."""
    lexemes = _lexemes(plain.text)
    lexemes = [part for index in range(len(lexemes)) for part in _identified(lexemes, index, plain.text)]
    _pair_brackets(lexemes)
    found: list[list[Lexeme]] = []
    index = 0
    while index < len(lexemes):
        end = index + lexemes[index].partner + 1
        if lexemes[index].kind in (*BEGINNINGS, "SIGN", "NOT"):
            while end < len(lexemes) and _continues(lexemes, index, end):
                end += lexemes[end].partner + 1
            while end > index + 1 and lexemes[end - 1].kind not in OPERANDS:
                end -= 1
        if (
            lexemes[index].kind == "SIGN"
            and end > index + 1
            and lexemes[index + 1].spaced
            and _is_dash(plain.text, lexemes[index])
        ):
            end = index + 1
        found.append(lexemes[index:end])
        index = end
    return found


def _is_dash(text: str, sign: Lexeme) -> bool:
    """A bullet or a pause, rather than a minus."""
    return not re.search(r"[=:(,] *$", text[: sign.start][-4:]) and not re.match(
        r" +(?:lap|div|d_|sin|cos|exp)", text[sign.end :][:9]
    )


def _lexemes(text: str) -> list[Lexeme]:
    fields = set(re.findall(r"\b([A-Za-z])_(?:t|xx)\b", text)) | set(re.findall(r"(?:d_t|lap) *\(?([A-Za-z])\b", text))
    lexemes: list[Lexeme] = []
    position = 0
    while found := LEXEME.search(text, position):
        kind, written = found.lastgroup or "", found[0].strip(" ")
        if exponent := found["exponent"] or found["braced"] or found["bare"]:
            written = f"{found['mantissa']}e{exponent}"
        spaced = text[found.start() - 1 : found.start()].isspace()
        lexemes.append(Lexeme("WORD" if kind == "OTHER" else kind, written, found.start(), found.end(), spaced))
        position = found.end()
        takes_unit = (
            kind in ("NUMBER", "CLOSE") or written in ("π", "pi") or (written in "xy" and _after_number(lexemes))
        )
        if takes_unit and (unit := match_unit(text, position)):
            letters = text[position : unit[1]].strip()
            in_formula = re.match(r"[*^(_]| [-+=] |\d", text[unit[1] : unit[1] + 3]) or text[unit[1] :][:1] == ")"
            is_symbol = len(letters) == 1 and (
                letters in fields
                and "=" in text[:position][-60:].rpartition(", ")[2]
                and (in_formula or re.search(r"[-+] ?[\d.]+$", text[:position][-12:]))
            )
            divisor = re.fullmatch(r"/ ?(\w)(?:\^\d)?", letters)
            is_symbol = is_symbol or (divisor and re.search(rf"\b{divisor[1]} ?=", text))
            if not is_symbol:
                lexemes.append(Lexeme("UNIT", unit[0], position, unit[1], True))
                position = unit[1]
    return lexemes


def _after_number(lexemes: list[Lexeme]) -> bool:
    return len(lexemes) > 1 and lexemes[-2].kind == "NUMBER" and not lexemes[-1].spaced


def _identified(lexemes: list[Lexeme], index: int, text: str) -> list[Lexeme]:
    """Tell whether letters are a word, a function, a symbol, or a product of symbols such as "xy"."""
    this = lexemes[index]
    nothing = Lexeme("WORD", "", 0, 0, True)
    before = lexemes[index - 1] if index else nothing
    after = lexemes[index + 1] if index + 1 < len(lexemes) else nothing
    if this.kind == "SIGN" and not this.spaced and not after.spaced and before.kind == "WORD" and before.text.isalpha():
        this.kind = "WORD"
    if this.kind == "TIMES" and "WORD" in (before.kind, after.kind):
        this.kind = "WORD"
    if this.kind != "NAME":
        return [this]
    word = this.text.lower()
    called = after.kind == "OPEN" and not after.spaced
    if (
        word == "x"
        and (before.kind in ("NUMBER", "UNIT", "CLOSE") or before.text in ("π", "pi"))
        and (
            after.kind == "NUMBER"
            or after.text == "["
            or (before.kind == "CLOSE" and after.kind == "OPEN" and "," in text[after.end :][:6])
        )
    ):
        return [Lexeme("TIMES", "×", this.start, this.end, this.spaced)]
    if SYNONYMS.get(word, word) in CALLS or re.fullmatch(r"d_[xyztn]+", this.text):
        is_call = called or (
            word not in ALSO_WORDS and (after.kind != "NAME" or SYMBOL.fullmatch(after.text) or len(after.text) < 4)
        )
        this.kind = "FUNCTION" if is_call and after.kind != "RELATION" else "WORD"
        this.text = SYNONYMS.get(word, word) if this.kind == "FUNCTION" else this.text
        return [this]
    multiplied = (
        "*" in (before.text, after.text) or after.kind == "POWER" or (before.kind == "NUMBER" and not this.spaced)
    )
    operated = (
        multiplied
        or after.text == "="
        or before.kind == "FUNCTION"
        or (called and re.match(r"\([^()]*\b[xy]\b[^()=]*\)", text[this.end :][:40]))
    )
    beside = (
        before.kind in ("SIGN", "TIMES", "RELATION")
        or after.kind in ("TIMES", "RELATION")
        or (after.kind == "SIGN" and after.spaced == text[after.end :][:1].isspace())
    )
    is_bound = before.kind in ("RELATION", "TIMES") and re.search(r"\ba ?=", text)  # "at x = a and", with a = 2
    if word == "a" and (before.kind == "FUNCTION" or called or is_bound):
        return [this]
    if (word == "a" and re.match(r" (?!sin|cos|exp|lap|tanh|grad|pi\b)[A-Za-z]{3}| \d", text[this.end :][:5])) or (
        word in ENGLISH
        and not operated
        and not (
            len(word) == 1
            and (beside or after.kind == "FUNCTION" or re.match(r" *(?:[uT](?:_|\b)|[,)\]])", text[this.end :][:5]))
        )
    ):
        this.kind = "WORD"
    elif (
        (beside or operated or after.kind == "FUNCTION" or (before.kind, after.kind) == ("OPEN", "CLOSE"))
        and _is_product(this.text, text)
        and (after.text != "=" or "_" in word or before.kind == "SIGN")
    ):
        head, _, subscript = this.text.partition("_")
        parts = re.findall("pi|.", head)
        parts[-1] += f"_{subscript}" if subscript else ""
        return [
            Lexeme("NAME", part, this.start, this.end, this.spaced and not number) for number, part in enumerate(parts)
        ]
    elif (
        not SYMBOL.fullmatch(this.text)
        and not operated
        and not (beside and re.search(rf"\b{this.text} ?= ?[-\d.]", text))
    ):
        this.kind = "WORD"
    return [this]


def _is_product(letters: str, text: str) -> bool:
    if re.fullmatch(r"xy|pi[xy]|[A-Za-z][uvTcC]_[xyt]+|kx|ky", letters):
        return not re.search(rf"\b{letters} ?= ?[-\d.]", text) or "_" in letters
    if (
        len(letters) > 3
        or letters.lower() in (*ENGLISH, *LETTERS)
        or re.search(rf"(?<![-+])(?<![-+] )\b{letters} ?=", text)
    ):
        return False
    known = {letter for letter in letters if re.search(rf"\b{letter}(?: ?=|_t\b)|d_t\({letter}\)", text)}
    return len(letters) > 1 and letters[0] in known and known.issuperset(letters.rstrip("uvTcCnNxy"))


def _pair_brackets(lexemes: list[Lexeme]) -> None:
    """Brackets around words or around a remark are punctuation, as are commas outside the others."""
    opened: list[int] = []
    bar = None
    for index, lexeme in enumerate(lexemes):
        if lexeme.kind == "BAR" and bar is not None and lexemes[index - 1].kind in OPERANDS:
            lexeme.kind, bar = "END_BAR", None
        elif lexeme.kind == "BAR":
            bar = index
        elif lexeme.kind == "OPEN":
            opened.append(index)
            if len(opened) > MAX_BRACKETS:
                raise PdeTextError(f"The text opens more than {MAX_BRACKETS} brackets inside each other. Simplify it.")
        elif lexeme.kind == "CLOSE" and opened:
            first = opened.pop()
            argument = first > 0 and lexemes[first - 1].kind in ("NAME", "CLOSE") and not lexemes[first].spaced
            if _is_group(lexemes[first + 1 : index], argument):
                lexemes[first].partner = index - first
            else:
                lexemes[first].kind = lexeme.kind = "WORD"
    inside = -1
    for index, lexeme in enumerate(lexemes):
        if lexeme.partner:
            inside = max(inside, index + lexeme.partner)
        elif index > inside and lexeme.kind in ("OPEN", "CLOSE", "COMMA"):
            lexeme.kind = "WORD"


def _is_group(inner: list[Lexeme], argument: bool) -> bool:
    if not inner or inner[-1].kind not in OPERANDS or any(lexeme.kind == "WORD" for lexeme in inner):
        return False
    for before, this in pairwise(inner):
        if this.text == "=" and not (argument and before.text in ("x", "y", "t")):
            return False
        if (
            this.kind == "NUMBER"
            and this.spaced
            and before.kind in OPERANDS
            and not any(each.kind == "FUNCTION" for each in inner)
        ):
            return False
    return True


def _continues(lexemes: list[Lexeme], first: int, index: int) -> bool:
    """Whether the lexeme belongs to the run that began at `first`. Only a space can leave that in doubt."""
    this, before = lexemes[index], lexemes[index - 1]
    after = lexemes[index + this.partner + 1 : index + this.partner + 2]
    if this.kind == "WORD":
        return False
    if before.kind not in OPERANDS:
        return this.kind in (*BEGINNINGS, "SIGN", "NOT") or (before.kind, this.kind) == ("FUNCTION", "POWER")
    if not this.spaced:
        return True
    run = lexemes[max(first, index - 60) : index]
    equated = any(lexeme.text == "=" for lexeme in run)
    alone = all(lexeme.kind in ("NUMBER", "UNIT", "SIGN") for lexeme in run) or len(run) == 1
    if this.kind == "SIGN":  # "ax -0.5" gives a value, and "D = 1 - T = 2" lists two
        listed = equated and [each.kind for each in lexemes[index + 1 : index + 3]] == ["NAME", "RELATION"]
        return not listed and not (alone and after and not after[0].spaced)
    if this.kind == "NUMBER":
        return before.text == "" or (
            len(run) > 1 and run[-2].kind == "POWER" and len(run) > 2 and run[-3].kind == "FUNCTION"
        )
    if this.kind == "OPEN":
        inner = lexemes[index + 1 : index + this.partner]
        arithmetic = (
            any(each.kind in ("SIGN", "TIMES", "POWER", "FUNCTION") for each in inner[1:])
            or inner[0].kind == "FUNCTION"
        )
        remark = any(each.kind == "RELATION" for each in inner) or (
            any(each.kind == "COMMA" for each in inner) and not any(each.kind == "FUNCTION" for each in inner)
        )
        return run[-1].text == "}" or (
            arithmetic and not remark and (before.kind != "UNIT" or any(each.kind == "NAME" for each in inner))
        )
    if this.kind == "NAME":
        if after and after[0].kind == "OPEN" and not after[0].spaced:
            after = lexemes[index + after[0].partner + 2 :][:1] if after[0].partner else after
        if after and after[0].kind == "RELATION":  # "D = 1 T = 2" lists two, unlike "u_n + 2 u = 1"
            kinds = {each.kind for each in run}
            derivative = re.fullmatch(r"(?:[uTcCθφω]|rho|phi|theta)_(?:[xytn]|xx|yy)", this.text)
            return "RELATION" not in kinds and bool(derivative or (kinds & {"NAME", "FUNCTION"} and len(this.text) < 4))
        if alone and (not after or after[0].kind == "WORD" or (after[0].kind == "NUMBER" and after[0].spaced)):
            return this.text in ("pi", "π", "u") and before.kind == "NUMBER"
        return before.kind != "UNIT" or bool(after and after[0].kind != "WORD")
    return True
