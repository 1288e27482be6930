"""Finds installed fonts that have the glyphs a figure needs."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

BUNDLED = "DejaVu Sans"  # comes with matplotlib

# Has a placeholder for every character. Naming it keeps matplotlib from warning once
# for each glyph.
_LAST_RESORT = "Last Resort High-Efficiency"
_SPECIAL_PURPOSE = ("Mono", "Math", "Display", "STIX", "cm")  # poor for plain labels
_REGULAR_WEIGHTS = (400, "normal")
_TRUETYPE_VERSION = (1, 0)  # of the "maxp" table. PostScript outlines have 0.5.


def chosen(font: str | Sequence[str] | None) -> list[str]:
    """The installed families among those asked for. A list may name absent ones."""
    if font is None:
        defaults = [name for name in rcParams["font.family"] if file_of(name)]
        return defaults or [BUNDLED]
    names = _names(font)
    found = [name for name in names if file_of(name)]
    if found:
        return found
    near = get_close_matches(names[0], _installed(), n=3, cutoff=0.4)
    suggestions = ", ".join(map(repr, [*near, "serif"]))
    raise ValueError(
        f"The font {font!r} is not installed. Try {suggestions}, or register "
        "its file with matplotlib.font_manager.fontManager.addfont."
    )


def covering(families: list[str], text: str) -> list[str]:
    """`families`, then as many other installed ones as `text` needs."""
    # Ticks are written later, and may need a minus sign.
    lacking = {character for character in text + "−" if character.isprintable()}
    found = list(families)
    for name in families:
        lacking -= _drawn_by(name, lacking)
    for name in _fallbacks(families[0], text):
        if not lacking:
            break
        drawn = _drawn_by(name, lacking)
        if drawn:
            found.append(name)
            lacking -= drawn

    if not lacking:
        # The generic name is for whoever opens an SVG without these fonts.
        generic = "serif" if _is_serif(found[0]) else "sans-serif"
        return list(dict.fromkeys([*found, generic]))
    examples = "".join(sorted(lacking)[:10])
    warnings.warn(
        f"No installed font can draw {examples!r}. Install one that can, such as a "
        "Noto font, or rename the features with `labels`.",
        stacklevel=2,
    )
    if file_of(_LAST_RESORT):
        found.append(_LAST_RESORT)
    return found


def can_draw(families: Sequence[str], text: str) -> bool:
    lacking = {character for character in text if character.isprintable()}
    for name in families:
        lacking -= _drawn_by(name, lacking)
    return not lacking


@contextmanager
def without_glyph_warnings(lacks_glyphs: bool) -> Iterator[None]:
    """Where `covering` has warned once, keep matplotlib from warning for each glyph."""
    if not lacks_glyphs:
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def is_truetype(families: Sequence[str]) -> bool:
    """Whether matplotlib can embed every family in a PDF as TrueType."""
    files = [file_of(name) for name in families]
    return not any(_has_postscript_outlines(file) for file in files if file)


def file_of(family: str) -> str | None:
    """The family's file, or None if it is not installed."""
    try:
        return findfont(FontProperties(family=[family]), fallback_to_default=False)
    except ValueError:
        return None


@cache
def glyphs(file: str) -> frozenset[int]:
    """The code points that a font can draw."""
    try:
        return frozenset(get_font(file).get_charmap())
    except OSError, RuntimeError:  # a bitmap or damaged font
        return frozenset()


def _names(font: object) -> list[str]:
    if isinstance(font, str):
        return [font]
    names = list(font) if isinstance(font, list | tuple) else []
    if names and all(isinstance(name, str) for name in names):
        return names
    raise TypeError(f"font must be a font's name or a list of names, not {font!r}.")


def _drawn_by(family: str, characters: set[str]) -> set[str]:
    file = file_of(family)
    if file is None:
        return set()
    return {character for character in characters if ord(character) in glyphs(file)}


@cache
def _has_postscript_outlines(file: str) -> bool:
    table = get_font(file).get_sfnt_table("maxp")
    return table is None or table["version"] != _TRUETYPE_VERSION


def _fallbacks(first: str, text: str) -> list[str]:
    """Installed families, the likeliest to suit first."""
    # Japanese and Chinese draw the same characters differently. Kana tell them apart.
    has_kana = any("\u3040" <= character <= "\u30ff" for character in text)
    region = " JP" if has_kana else " SC"

    def drawbacks(name: str) -> tuple[bool, ...]:
        return (
            any(word in name for word in _SPECIAL_PURPOSE),
            _is_serif(name) != _is_serif(first),
            "DejaVu" not in name,
            region not in name,
        )

    return sorted(_installed(), key=drawbacks)


def _installed() -> list[str]:
    names = set()
    for font in fontManager.ttflist:
        is_regular = font.style == "normal" and font.weight in _REGULAR_WEIGHTS
        is_placeholder = "lastresort" in font.name.lower().replace(" ", "")
        if is_regular and not is_placeholder:
            names.add(font.name)
    return sorted(names)


def _is_serif(name: str) -> bool:
    if name in rcParams["font.serif"]:
        return True
    return "serif" in name.lower() and "sans" not in name.lower()
