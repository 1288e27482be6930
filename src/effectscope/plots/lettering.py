"""Measures text in a figure's font, and wraps or shortens it to fit.

Widths are in ems, that is, in multiples of the font's size.
"""

import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache

from matplotlib.font_manager import get_font

from effectscope.plots import fonts
from effectscope.support.wording import printable

_FEWEST_CHARACTERS = 8  # in a wrapped line: narrower ones cannot be read
_FEWEST_KEPT = 2  # characters at each end of a shortened label
_OVERHANG = 1.15  # how far a label may jut out to keep its unit on one line

_MEASURING_SIZE = 100  # points: large, so that rounding does not matter
_POINTS_PER_INCH = 72
_FIXED_POINT = 2**16  # FreeType's units in a pixel


class Lettering:
    """Text in a list of font families, each a fallback for those before it."""

    def __init__(self, families: Sequence[str]) -> None:
        files = [fonts.file_of(name) for name in [*families, fonts.BUNDLED]]
        self._files = tuple(file for file in files if file is not None)

    def width(self, text: str) -> float:
        """The width of the longest line."""
        return max(map(self._line_width, printable(text).split("\n")))

    def widest(self, labels: Iterable[str]) -> float:
        return max(map(self.width, labels), default=0.0)

    def wrap(self, text: str, ems: float) -> str:
        """`text` in lines of at most `ems`."""
        lines = printable(text).split("\n")
        return "\n".join(self._wrap_line(line, ems) for line in lines)

    def wrap_label(self, text: str, ems: float) -> str:
        """As `wrap`, but a unit in brackets stays whole, even if it juts out a bit."""
        two_lines = printable(text).replace(" (", "\n(", 1)
        if self.width(text) > ems and self.width(two_lines) <= _OVERHANG * ems:
            return two_lines
        return self.wrap(text, ems)

    def shorten(self, labels: Sequence[str], ems: float) -> list[str]:
        """Labels with their middles cut out, but never so that two become the same."""
        labels = [printable(label) for label in labels]
        while True:
            short = [self._cut(label, ems) for label in labels]
            if len(set(short)) == len(set(labels)):
                return short
            ems += 2  # about one more letter at each end, and one to spare

    def _line_width(self, line: str) -> float:
        return sum(_advance(character, self._files) for character in line)

    def _wrap_line(self, line: str, ems: float) -> str:
        width = self.width(line)
        if not width or width <= ems:
            return line
        # Start from the mean letter, and narrow until the widest line fits.
        characters = int(len(line) * ems / width)
        while True:
            wrapped = textwrap.fill(line, max(characters, _FEWEST_CHARACTERS))
            if characters <= _FEWEST_CHARACTERS or self.width(wrapped) <= ems:
                return wrapped
            characters -= 1

    def _cut(self, label: str, ems: float) -> str:
        width = self.width(label)
        if not width or width <= ems:
            return label
        kept = max(_FEWEST_KEPT, int(len(label) * (ems - 1) / width / 2))
        while True:
            short = f"{label[:kept]}…{label[-kept:]}"
            if kept == _FEWEST_KEPT or self.width(short) <= ems:
                return short
            kept -= 1


@lru_cache(maxsize=2**14)  # several alphabets, in several fonts
def _advance(character: str, files: tuple[str, ...]) -> float:
    """A character's width in the first font that has it."""
    for file in files:
        if ord(character) in fonts.glyphs(file):
            font = get_font(file)
            font.set_size(_MEASURING_SIZE, _POINTS_PER_INCH)
            glyph = font.load_char(ord(character))
            return glyph.linearHoriAdvance / _FIXED_POINT / _MEASURING_SIZE
    # What these fonts lack is mostly Chinese, Japanese or Korean, which is square.
    return 1.0
