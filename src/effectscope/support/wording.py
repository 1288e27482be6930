"""Numbers, intervals and p-values as text, for figures, tables and the report."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

# Past these, a number is easier to read with an exponent than with all its zeros.
_LARGEST_WHOLE = 1e7
_MOST_DECIMALS = 7
_LARGEST_FIXED = 1e15

_FEWEST_DIGITS = 4  # beside an exponent
_MOST_DIGITS = 17  # a float holds no more

_WIDE_RATIO = 3  # past this, shared decimals would lose the lower end
_SMALLEST_P = 0.001  # the least that three decimals show

# Control characters but the line feed, and the other code points that XML forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

# Said of a band or interval that leaves out how the model would vary if fitted again.
MODEL_FIXED = "model fixed"
NOT_CONFIDENCE = "not a confidence interval"


def printable(text: str) -> str:
    """`text` with what no font draws spelt as an escape, so labels stay distinct."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def capitalised(words: str) -> str:
    """With a capital first letter. Unlike `str.capitalize`, it leaves the rest."""
    return words[:1].upper() + words[1:]


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def number(value: float, digits: int = 3, sign: str = "") -> str:
    """`value` to so many significant digits, but with all of a short whole part.

    >>> number(12345.6), number(0.12345)
    ('12346', '0.123')
    """
    precision = f".{digits}g"
    if 10 ** (digits - 1) <= abs(value) < _LARGEST_WHOLE:
        precision = ".0f"
    return _true_minus(format(float(value), f"{sign}z{precision}"))


def fixed(values: Iterable[float], span: float, sign: str = "") -> list[str]:
    """Numbers with the same decimals, good to a hundredth of `span` or better.

    >>> fixed([1.23456, 20], span=30)
    ['1.2', '20.0']
    """
    return _down_to(list(values), _exponent(span) - 2, sign)


def level(value: object) -> str:
    """A level's label, the same for 1 and 1.0."""
    if not isinstance(value, float | np.floating):
        return str(value)
    if float(value).is_integer():
        return str(int(value))
    return f"{value:.7g}"


def supported(
    estimate: float, lower: float, upper: float, *, ratio: bool = False
) -> list[str]:
    """An estimate and its interval's ends, rounded to two digits of the width.

    A `ratio` whose interval spans a factor of three has two digits in each number.

    >>> supported(123456, 110000, 141000)
    ['123000', '110000', '141000']
    """
    values = [estimate, lower, upper]
    width = upper - lower
    if ratio and 0 < _WIDE_RATIO * lower < upper < np.inf:
        return [_rounded([value], _exponent(value) - 1)[0] for value in values]
    if not 0 < width < np.inf:
        return [number(value) for value in values]
    return _rounded(values, _exponent(width) - 1)


def interval(
    estimate: float,
    lower: float | None = None,
    upper: float | None = None,
    *,
    confidence: bool = True,
    ratio: bool = False,
) -> str:
    """An estimate with its interval, if it has one. NaN is an empty cell.

    Round brackets are kept for `confidence` intervals.

    >>> interval(69.6123, 67.7456, 71.9789)
    '69.6 (67.7 to 72.0)'
    >>> interval(69.6123, 67.7456, 71.9789, confidence=False)
    '69.6 [model fixed: 67.7 to 72.0]'
    >>> interval(69.6123)
    '69.6'
    """
    if np.isnan(estimate):
        return ""
    if lower is None or upper is None or not lower < upper:
        return number(estimate)
    texts = supported(estimate, lower, upper, ratio=ratio)
    return bracketed(*texts, confidence=confidence)


def bracketed(estimate: str, lower: str, upper: str, *, confidence: bool = True) -> str:
    """As `interval`, for what is text already, such as dates or levels."""
    if confidence:
        return f"{estimate} ({lower} to {upper})"
    return f"{estimate} [{MODEL_FIXED}: {lower} to {upper}]"


def p_value(p: float) -> str:
    """A p-value for a table's cell.

    >>> p_value(0.0312), p_value(1e-9), p_value(float("nan"))
    ('0.031', '<0.001', '')
    """
    if np.isnan(p):
        return ""
    if p < _SMALLEST_P:
        return f"<{_SMALLEST_P}"
    return f"{p:.3f}"


def p_phrase(p: float) -> str:
    """A p-value for a sentence.

    >>> p_phrase(0.0312), p_phrase(1e-9)
    ('p = 0.031', 'p < 0.001')
    """
    if p < _SMALLEST_P:
        return f"p < {_SMALLEST_P}"
    return f"p = {p:.3f}"


def _rounded(values: list[float], last_place: int) -> list[str]:
    """As `_down_to`, but a whole part too is rounded."""
    return _down_to([round(float(value), -last_place) for value in values], last_place)


def _down_to(values: list[float], last_place: int, sign: str = "") -> list[str]:
    """Numbers with their digits down to the power of ten `last_place`."""
    decimals = max(0, -last_place)
    any_huge = any(abs(value) >= _LARGEST_FIXED for value in values)
    if abs(last_place) > _MOST_DECIMALS or any_huge:
        return [number(value, _digits(value, last_place), sign) for value in values]
    return [_true_minus(f"{value:{sign}z.{decimals}f}") for value in values]


def _digits(value: float, last_place: int) -> int:
    """The significant digits that reach down to the power of ten `last_place`."""
    if not value:
        return _FEWEST_DIGITS
    needed = _exponent(value) - last_place + 1
    return min(max(needed, _FEWEST_DIGITS), _MOST_DIGITS)


def _exponent(value: float) -> int:
    """The power of ten of the leading digit, or 0 where there is none."""
    if not 0 < abs(value) < np.inf:
        return 0
    return int(np.floor(np.log10(abs(value))))


def _true_minus(digits: str) -> str:
    return digits.replace("-", "−")
