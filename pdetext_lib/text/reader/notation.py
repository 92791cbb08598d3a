"""Rewrite LaTeX, Unicode and spelled numbers in one plain notation, and remember where each character came from."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from pdetext_lib.text.numbers import BLANK, find_numbers
from pdetext_lib.text.reader.units import match_unit

type Span = tuple[int, int]
type Replacement = str | Callable[[re.Match], str]

GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
LETTERS = {name: unicodedata.lookup(f"greek small letter {name.replace('mbd', 'md')}") for name in GREEK.split()}
COMMANDS = LETTERS | {"varepsilon": "ε", "varphi": "φ", "vartheta": "θ", "Omega": "Ω", "Gamma": "Γ", "Theta": "θ"}
COMMANDS |= {"Delta": "Δ", "triangle": "Δ", "nabla": "∇", "partial": "∂", "times": "×", "cdot": "·", "circ": "°"}
COMMANDS |= {"le": "≤", "leq": "≤", "leqslant": "≤", "ge": "≥", "geq": "≥", "geqslant": "≥", "lt": "<", "gt": ">"}
COMMANDS |= {"in": "∈", "equiv": "=", "approx": "=", "infty": "∞", "to": "→", "rightarrow": "→", "setminus": " minus "}
COMMANDS |= {"quad": " ", "qquad": " ", "lvert": "|", "rvert": "|", "vert": "|", "ell": "l", "Phi": "φ", "Psi": "ψ"}
COMMANDS |= {"pm": "±", "otimes": "*"}
CHARACTERS = str.maketrans(
    "−–‐‑‒﹣－＋⋅∙•∗✕∆△µϕϵϑº˚≡≈≃⩽⩾≦≧’‘“”\t\r\u00a0\u2009\u202f⁄÷ℓ", "-------+···*×ΔΔμφεθ°°===≤≥≤≥''\"\"     //l"
)
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺", "0123456789-+")
GROUP = r"\((?:[^()]|\([^()]{0,80}\)){1,80}\)"
FIELD = r"(?:phi|psi|theta|omega|rho|[^\W\d_])"
BAR, BOLD = r"(?:\\?\||‖|\\[lr]?[vV]ert)", r"\\(?:mathbf|boldsymbol|vec|bm)"
UNIT = r"[^\W\d]{0,4}°?[^\W\d_][\w/^·* °-]{0,12}"
ORDER = r"(?:\^\{?([234])\}?)?"


@dataclass(frozen=True)
class Rewritten:
    text: str
    origins: list[Span]  # of each character

    def origin(self, start: int, end: int) -> Span:
        return self.origins[start][0], self.origins[end - 1][1]

    def replaced(self, changes: list[tuple[int, int, str]]) -> Rewritten:
        text, origins, position = "", [], 0
        for start, end, new in changes:
            text += self.text[position:start] + new
            origins += self.origins[position:start] + [self.origin(start, end)] * len(new)
            position = end
        return Rewritten(text + self.text[position:], origins + self.origins[position:])

    def substituted(self, pattern: re.Pattern, replacement: Replacement) -> Rewritten:
        changes = []
        for found in pattern.finditer(self.text):
            new = found.expand(replacement) if isinstance(replacement, str) else replacement(found)
            changes.append((found.start(), found.end(), new))
        return self.replaced(changes) if changes else self


def _derivative(order: str | None, of: str, along: str) -> str:
    of = of.strip()
    call = f" d_{'n' if along == 'ν' else along}{'' if order is None else along * (int(order) - 1)}"
    return f"{call}({of})" if of else f"{call} "


def _unit_after(found: re.Match) -> str:
    """For "width (mm): 20"."""
    unit = match_unit(found[1], 0)
    return f" {found[2]} {found[3]} {found[1]}" if unit and unit[1] == len(found[1]) else found[0]


def _key_unit(found: re.Match) -> str:
    """For "width_mm: 20" and "k_W_mK = 50"."""
    written = found[2].replace("_", "/", 1).replace("_", " ").replace("/per ", "/")
    unit = match_unit(written, 0)
    is_subscript = len(found[1]) < 3 and len(written) == 1 and not found[1].endswith("0")
    if is_subscript or not unit or unit[1] < len(written) or (written == "min" and len(found[1]) < 4):
        return found[0]
    return f"{found[1]} = {found[3]} {written}"


def _command(found: re.Match) -> str:
    return COMMANDS.get(found[1], f" {found[1]} ")


# In order. A derivative becomes a call such as d_x(u), and the Laplacian lap.
REWRITES: list[tuple[re.Pattern, Replacement]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in list[tuple[str, Replacement]](
        [
            (r"[⁰¹²³⁴-⁹⁻⁺]+", lambda found: f"^{found[0].translate(RAISED)}"),
            (r"[₀-₉ₐ-ₜᵧ]+", lambda found: f"_{unicodedata.normalize('NFKC', found[0]).replace('γ', 'y')}"),
            (r"[℃℉\U0001d400-\U0001d7ff]", lambda found: unicodedata.normalize("NFKC", found[0])),
            (r"(?m)^ *(?:\d{1,2}[.)] |\|[-|: ]+$|\| )| \|$", " "),  # the marks of a list or a table
            (r"<sup>(-?\d+)</sup>", r"^\1"),
            (r"</?(?:[bip]|em|strong|br|div|span|code)/?>", " "),
            (
                r"\\(?:begin|end)\{\w+\*?\}|\\(?:left|right|[bB]igg?[lr]?)\b\.?|\\displaystyle|\\!|\b(?:np|math)\.(?=\w)",
                "",
            ),
            (r"\\\\", " ; "),
            (r"\\dot ?(?:\{ ?([qQmgeS]) ?\}|([qQmgeS]))|\b([qQmge])\u0307", lambda m: f" {m[m.lastindex or 0]}"),
            (r"\\(d?)dot ?(?:\{(\\?\w+)\}|(\\?[a-zA-Z]+))", lambda m: f" {m[2] or m[3]}_t{'t' * len(m[1])}"),
            (r"(?<=\bq)(?:'{2,3}|[″‴])", ""),
            (rf"{BAR} ?{BOLD} ?\{{?[xr]\}}? ?{BAR}|(?:\\\||‖) ?x ?(?:\\\||‖)", " (sqrt(x^2+y^2))"),
            (r"‖|\\[lr]?Vert", "|"),
            (r"(\\[A-Za-z]+)(?=\\(?:math|bold|bm|vec|text|hat))", r"\1 "),
            (r"&(?= ?=)", ""),
            (r"(?<=\w)\s*,?\s*&(?=\s*(?:\\text|[\d|xy]))", " , "),
            (r"\\[,;: ]|(?<=[\w}$])~", " "),
            (r"\\(?:mathbf|boldsymbol|vec|bm) ?\{?x\}?, ?0\)|(?:\\cdot|·) ?, ?0\)", "x,y,0)"),
            (r"\((?:(?:\\cdot|·) ?, ?){2}", "(x,y,"),
            (r"(?<=\))\^\{?(?:T|\\top|\\mathsf ?\{?T\}?)\}?", ""),
            (r"(?<=[\w)])\.(?=[*/^])", ""),
            (r"(?<![\d)])\] ?(-?[\d.]+ ?[,;] ?[\d.]+) ?\[", r"(\1)"),
            (r"\\mathbb ?\{?T\}?(?:\^\{?2\}?)?", "torus"),
            (
                r"\\(?:math\w+|text\w*|operatorname|boldsymbol|bm|vec|hat|si|unit|mbox) ?\{((?:[^{}]|\{[^{}]*\})*)\}",
                r"\1",
            ),
            (r"\\(?:mathbf|mathrm|mathbb|boldsymbol|vec|hat|rm|bf)\b ?", ""),
            (r"\\[dt]?frac ?(\d) ?(\d)", r"(\1/\2)"),
            (r"\\[dt]?frac ?(\d)(?=\{)", r"⌿{\1}"),
            (r"\\(max|min) ?(?=\()", r" \1"),
            (r"\\[dt]?frac", "⌿"),
            (r"\\([A-Za-z]+)", _command),
            (r"\\([{}%|])", r"\1"),
            (r"\b([xy]) ?∈ ?\{([^{},]{1,12}),([^{},]{1,12})\}", r"\1 = \2 and \1 = \3"),
            (r"\b([xy]) ?= ?± ?([\w.]*\w)", r"\1 = -\2 and \1 = \2"),
            (r"(\w{1,8})\(([^()±]{0,9})± ?([^()]{1,12})\) ?=", r"\1(\2-\3) = \1(\2\3) ="),
            (r"\(([^(),±]{0,12})± ?([^(),±]{1,12}), ?([^(),±]{1,12})\)", r"(\1+\2, \3) and (\1-\2, \3)"),
            (r"\(([^(),±]{1,12}), ?([^(),±]{0,12})± ?([^(),±]{1,12})\)", r"(\1, \2+\3) and (\1, \2-\3)"),
            (
                r"(?:(?<=\bat |\bon )|(?<=for ))\$?([xy]) ?= ?(-?\d+)"
                r"(?:, ?| and | or )([\d.]*\d?[\dπLWHab])(?=\$|[;,)]|\.?$|\. | and)",
                r"\1 = \2 and \1 = \3",
            ),
            (r"(?<=[Ω)\]}2]) ?× ?[(\[]0, ?(?:T|∞|T_\w+)[)\]]", ""),  # the span of time, as a factor of the domain
            (r"(?:(?<=Ω)|(?<=\^2)|(?<=\^\{2\})) ?× ?\(0, ?([\d.]+)\]", r" for t ∈ [0, \1]"),
            (r"\(· ?,", "(x,y,"),
            (rf"({GROUP})(?:_\+|_\{{\+\}}|\^\+|\^\{{\+\}})", r" max(0, \1)"),
            (r"\b(sin|cos) ?(?:\((\d+)(?:°|\^\{?°\}?)\)|(\d+)(?:°|\^\{?°\}?))", r"\1(\2\3*pi/180)"),
            (r"\b[Hθ](?=\((?:[\d.]+ ?- ?)?[xy].*Heaviside)", "heaviside"),
            (rf"(?<=\w) ?[(\[]({UNIT})[)\]] ?([:=]) ?(-?[\d.]+(?:e-?\d+)?(?: ?[x×] ?[\d.]+)?)", _unit_after),
            (r"(?<![\w^])([^\W\d_])(?:\((?:t ?= ?)?0\)|\^\{?0\}?)(?= ?[=:])", r"\1_0"),
            (r"\bD ?([^\W\d_]) ?/ ?Dt\b|⌿\{D ?([^\W\d_])\}\{Dt\}", lambda m: f"{m[1] or m[2]}_t + u·∇{m[1] or m[2]}"),
            (
                r"\b([A-Za-z]\w{0,24}?)_((?:[a-z]*W|k?J|kg|mg|[kcmu]?m2?)_\w{1,8}|[A-Za-z]{1,7})\"? ?[:=] ?"
                r"(-?[\d.]+(?:e-?\d+)?|\[[-\d., ]+\])",
                _key_unit,
            ),
            (
                r"(?i)(range|extent|box|domain|velocity)([ =:]+)(-?[\d.]+(?: +-?[\d.]+){1,3})(?![\w.])",
                lambda m: f"{m[1]}{m[2]}[{', '.join(m[3].split())}]",
            ),
            (
                r"\b(?<=on |at |by )(day|week|year) (\d+)\b|(?<=\. )(day) (\d+)\b",
                lambda m: f"{m[2] or m[4]} {m[1] or m[3]}",
            ),
            (r"\\[()\[\]]|[$`]+|(?<!\S)\*\*(?=[A-Za-z])|(?<=[a-z:])\*\*(?=:| [=A-Za-z])", " "),
            (r"\^\{?°\}? ?", "°"),
            (r"\b([fFGUVW])(?:'|′|\^\{? ?prime ?\}?)(?= ?\()", r"\1_prime"),
            (r"(?<=[A-Za-z])--(?=[A-Z])", "-"),
            (r"(?<!\S)--(?=[A-Za-z])", "; "),
            (r"(?<=[\d)]) / (?=(?!sqrt|pi|exp|sin|cos|log|ln)[^\W\d]\w* -?\.?\d)", "; "),  # a slash that lists
            (r" / (?=(?:[^\W\d_]_?0|t) ?=|periodic|insulated|walls|edges)", "; "),
            (r"\bcurl(?= (?:at|after|field|is)\b)", "vorticity"),
            (r"\b(L_?x), ?(L_?y) ?= ?([\d.]+), ?([\d.]*\d)", r"\1 = \3, \2 = \4"),
            (r":=|==|~=", "="),
            (r"<=", "≤"),
            (r">=", "≥"),
            (r"[-=]>", "→"),
            (r"<(-?[\d.]+, ?-?[\d.]+)>", r"(\1)"),
            (r"∂ ?(?:Ω|D\b(?!/))|Γ", " boundary "),
            (
                rf"⌿ ?\{{ ?[∂d]{ORDER} ?([^{{}}]{{0,20}})\}} ?\{{ ?[∂d] ?([xyztnν])(?:\^\{{?\d\}}?)? ?\}}",
                lambda m: _derivative(*m.groups()),
            ),
            (
                rf"(?:∂|\bd){ORDER} ?({FIELD}?|{GROUP}) ?/ ?[∂d] ?([xyztnν])(?:\^\d|(?![a-z]))",
                lambda m: _derivative(*m.groups()),
            ),
            (rf"\bd(2)({FIELD})/d([xyzt])2", lambda m: _derivative(*m.groups())),
            (r"\bd([uTcC])d([xyn])_(left|right|top|bottom) ?= ?(-?[\d.]*\d)", r"on the \3 wall d_\2(\1) = \4"),
            (r"\bd([uTcC])d([xytn])\b", r"d_\2(\1)"),
            (r"∂_?\{?([xyztn])\}?\^\{?2\}?|∂\^2_\{?([xyztn])\}?", lambda m: _derivative("2", "", m[1] or m[2])),
            (
                r"∂_(?:\{([xyztnν]+)\}|(xx|yy|tt|[xyztnν]))|∂([xytn])\b|\bd_?d?([xyt])(?=\()",
                lambda m: _derivative(None, "", m[m.lastindex or 0]),
            ),
            (rf"({GROUP})_\{{?([xyt]+)\}}?", r" d_\2\1"),
            (r"(?<=[^\W_]) ?\|_\{? ?boundary ?\}?", "_wall"),
            (r"\|_\{? ?boundary ?\}?", ""),
            (r" ?\|_[{(]([^{}()]{1,20})[})]", r"(\1)"),
            (r"_\{ ?([\w∞]+)(?:, ?(\w+))? ?\}", lambda found: f"_{found[1]}{found[2] or ''}"),
            (r"_?∞(?<=[\w]∞)", "_inf"),
            (r"(?:(?<![\w.])1|χ)_(?=[{\[(])", " indicator"),
            (r"\(([^\W\d]) ?[·.*] ?(?:∇|grad)\)", r"\1·∇"),
            (r"(?<=[^\W\d]) ?\. ?(?=∇|grad\b)|(?<=[\w)])\.(?=n\b)", "·"),
            (r"Δ ?([xyt])\b", r"d\1"),
            (r"(?:∇|nabla|\bdel) ?\^\{?2\}?|Δ(?!T ?=)", " lap "),
            (r"∇ ?[·.]", " div "),
            (r"∇ ?×", " curl "),
            (r"∇", " grad "),
            (r"√", " sqrt "),
            (r"\(x, ?y\) ?(?:∈|in\b)(?= ?[\[(])|\bx(?:,| and) ?y (?:both |each )?in(?= ?[\[(])|\bx, ?y ?∈", "x_y ∈"),
            (r"(?<=[<≤])\s*x, ?y(?= ?[<≤])|(?<![<≤] )\bx, ?y(?= ?[<≤>≥])", "x_y"),
            (r"(?<=\b[xyt]) in(?= ?[\[(]-?[\d.πp])", " ∈"),
            (r"(?<=\d )(?:divided by|over)(?= (?:pi\b|π))", "/"),
            (r"(?<=\d )(?:times|multiplied by)(?= (?:\d|pi\b|π|sin|cos|exp))", "*"),
            (r"\b(?:twice|double) (?=\d)", "2*"),
            (r"\b(?:the )?square root of (?=\d)", "sqrt "),
            (r"(?<=\d) squared\b", "^2"),
            (
                r"(?i)(?<!\d )(?<!\d of )\ban? (?=(?:second|minute|hour|day|week|month|year)\b"
                r"(?![- ](?:[a-z]+(?:ian|ive)|order|spot|blob|bump|patch|disc|one|1)))",
                "1 ",
            ),
            (
                r"\b(\d+) ([a-z]+) and 0\.5\b(?! ?[a-z]+ (?:later|on))(?= (?:later|after|on|of|in)\b|[.,?]|$)",
                r"\1.5 \2",
            ),
        ]
    )
]


def rewrite(text: str) -> Rewritten:
    plain = Rewritten(text.translate(CHARACTERS), [(index, index + 1) for index in range(len(text))])
    blanks = enumerate(re.finditer(re.escape(BLANK), plain.text))
    plain = plain.replaced([(*found.span(), repr(blank_value(index))) for index, found in blanks])
    plain = plain.replaced(_spelled_numbers(plain.text))
    for pattern, replacement in REWRITES:
        plain = plain.substituted(pattern, replacement)
    return plain


def blank_value(index: int) -> float:
    """The number that stands in for a blank: a plausible value that nobody would type."""
    return float(f"0.00{31415926 + index}7")


def _spelled_numbers(text: str) -> list[tuple[int, int, str]]:
    """Numbers in words, with commas or as percentages, as digits. The grammar takes care of all others."""
    changes = []
    for number in find_numbers(text):
        written = text[number.start : number.end]
        if not math.isfinite(number.value) or not re.search(
            r"[,'_‰½⅓⅔¼¾⅕⅛⅒]|\d 000|(?<![\\a-z])[a-z]{3}", written, re.I
        ):
            continue
        if re.match(r"-[a-z]| life", text[number.end :][:5]) and not match_unit(text, number.end):  # "half-life"
            continue
        if written.startswith("\\") or ("," in written and _comma_separates(text, number.start, number.end)):
            continue
        digits = repr(number.value).removesuffix(".0")
        share = re.match(r" (?:of )?(?=\.?\d)", text[number.end :]) if abs(number.value) < 1 else None
        is_part = re.search(r"(?:left|right|top|bottom|upper|lower|other|ern) $", text[: number.start][-8:], re.I)
        if share and not is_part and (share[0] != " " or written.lower() == "half"):  # "half of 0.008"
            changes.append((number.start, number.end + share.end(), f"{digits}*"))
        else:
            changes.append((number.start, number.end, digits))
    return changes


def _comma_separates(text: str, start: int, end: int) -> bool:
    """Inside brackets, "1,5" is two numbers, unless semicolons do the separating or it can only be one."""
    before, written, after = text[max(0, start - 400) : start], text[start:end], text[end : end + 40]
    if re.search(r"\b(?:at|on|for) \$?[xy] ?= ?$", before) and re.fullmatch(r"0,[1-9]", written):  # two walls
        return True
    if before.endswith("]") and after.startswith("["):  # an open interval, ]0,3[
        return True
    if sum(map(before.count, "([")) <= sum(map(before.count, ")]")):
        return bool(re.search(r"\d\.\d*,|,\d+\.", written))
    if re.search(r",0\d|\{,\}|\\,", written) or re.match(r"[^()\[\]]*; ?-?\d", after) or re.search(r"\d; ?$", before):
        return False
    return not (re.search(r",\d{3}$", written) and re.match(r" [^\W\d]", after))
