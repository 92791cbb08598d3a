"""Charton's four encodings (2021): three significant digits and a power of ten, in five, three, two or one tokens.

-6.02e23    P10 [-, 6, 0, 2, E21]    P1000 [-, 602, E21]    B1999 [-602, E21]    FP15 would be [FP-602/21]
"""

from typing import ClassVar

from pdetext_lib.text.encoders.transformer import TextTransformer


class Digits(TextTransformer):
    decades: ClassVar[range] = range(-98, 103)  # E-100 to E100

    def spell(self, value: float) -> list[tuple[int, float]]:
        mantissa, decade = self.scientific(value, 3)
        return [(token, 0.0) for token in self.tokens(round(100 * mantissa), self.decades.index(decade))]

    def tokens(self, mantissa: int, exponent: int) -> list[int]:
        """`mantissa` is zero or has three digits and a sign; `exponent` counts along `decades`."""
        raise NotImplementedError


class P10(Digits):
    number_tokens = 2 + 10 + len(Digits.decades)

    def tokens(self, mantissa: int, exponent: int) -> list[int]:
        return [int(mantissa < 0), *(2 + int(digit) for digit in f"{abs(mantissa):03}"), 12 + exponent]


class P1000(Digits):
    number_tokens = 2 + 1000 + len(Digits.decades)

    def tokens(self, mantissa: int, exponent: int) -> list[int]:
        return [int(mantissa < 0), 2 + abs(mantissa), 1002 + exponent]


class B1999(Digits):
    number_tokens = 1999 + len(Digits.decades)

    def tokens(self, mantissa: int, exponent: int) -> list[int]:
        return [999 + mantissa, 1999 + exponent]


class FP15(Digits):
    """Its 17 decades lie lower than Charton's, to reach small viscosities."""

    decades = range(-10, 7)
    number_tokens = 1 + 1800 * len(decades)

    def tokens(self, mantissa: int, exponent: int) -> list[int]:
        return [1 + 1800 * exponent + 900 * (mantissa < 0) + abs(mantissa) - 100 if mantissa else 0]
