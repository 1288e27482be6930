"""What the user chooses about a figure. Each record checks its own values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from numbers import Real
from typing import Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import is_color_like
from matplotlib.typing import ColorType

from effectscope.support.checks import whole_number
from effectscope.support.typing import Array

type UserAxes = Axes | Sequence[Axes] | Mapping[str, Axes] | Array
type Size = tuple[float, float | None]
type Letters = bool | Literal["A", "a"]
type ScaleName = Literal["auto", "linear", "log", "quantile"]
type Limits = tuple[float | None, float | None]

# One choice for every feature, or choices by feature.
type Scales = ScaleName | Mapping[str, ScaleName]
type FeatureLimits = Limits | Mapping[str, Limits] | None


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where a figure is drawn, and how it is set. Every figure takes one.

    Attributes
    ----------
    ax
        The user's axes, one for each panel, or None for a new figure.
    size
        Width and height in inches. Without a height, the figure is as tall as it needs.
    columns
        Panels in a row.
    font
        A font's name, or a fallback list.
    font_size
        Of axis labels, in points. Other text is a little smaller.
    legend
        Whether to draw the legend, where there is one.
    notes
        Whether to print the small notes beneath the figure.
    letters
        Whether to letter the panels. "a" gives small letters.
    """

    ax: UserAxes | None = None
    size: Size | None = None
    columns: int | None = None
    font: str | Sequence[str] | None = None
    font_size: float | None = None
    legend: bool = True
    notes: bool = True
    letters: Letters = False

    def __post_init__(self) -> None:
        check_choice("letters", self.letters, True, False, "A", "a")
        if self.columns is not None:
            whole_number(self.columns, "columns")
        if self.size is not None and not _is_size(self.size):
            raise ValueError(
                "size must be a width and a height in inches, such as (7, 4) or "
                f"(3.5, None), not {self.size!r}."
            )
        if self.font_size is not None and not _is_positive(self.font_size, shape=()):
            raise ValueError(
                "font_size must be a positive number of points, "
                f"not {self.font_size!r}."
            )


@dataclass(frozen=True)
class AxisChoice:
    """What the user chose for one feature's axis."""

    feature: str
    scale: ScaleName = "auto"
    limits: Limits | None = None


@dataclass(frozen=True, kw_only=True)
class Look:
    """What a figure of curves or surfaces shows.

    Attributes
    ----------
    share
        Give all curves the same effect axis.
    distribution
        How to show where the rows lie. Levels get bars, and surfaces dots.
    bands
        A shade, the replicates as faint lines, or nothing.
    mean
        Draw the curve through ICE lines or SHAP points.
    points
        Draw the SHAP points.
    heterogeneity
        Show how much the rows' own steps vary.
    surface
        How to draw a pair. With "contour", a number by a few levels is drawn as curves.
    levels
        Show this many of the commonest levels. By default, as many nominal levels as
        can be labelled.
    color
        The colour of a curve that has its panel to itself.
    axis, limits
        The scale and the ends of the axes of features that are numbers.
    effect_limits
        The ends of the effect axis of curves.
    level_names
        By feature, the name to show for each level's label.
    """

    share: bool = True
    distribution: Literal["rug", "histogram"] | None = "rug"
    bands: Literal["shade", "lines"] | bool | None = "shade"
    mean: bool = True
    points: bool = True
    heterogeneity: bool = False
    surface: Literal["contour", "heatmap"] = "contour"
    levels: int | None = None
    color: ColorType | None = None
    axis: Scales = "auto"
    limits: FeatureLimits = None
    effect_limits: Limits | None = None
    level_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("distribution", self.distribution, "rug", "histogram", None, False)
        check_choice("bands", self.bands, "shade", "lines", None, True, False)
        check_choice("surface", self.surface, "contour", "heatmap")
        if self.levels is not None:
            whole_number(self.levels, "levels")
        if self.color is not None and not is_color_like(self.color):
            raise ValueError(
                f"{self.color!r} is not a colour. "
                "To colour by a feature, pass it to `ice` or `dependence`."
            )
        for scale in _each(self.axis):
            check_choice("axis", scale, *get_args(ScaleName.__value__))
        for limits in _each(self.limits):
            _check_limits("limits", limits)
        _check_limits("effect_limits", self.effect_limits)

    def choice(self, feature: str) -> AxisChoice:
        scale = self.axis
        if isinstance(scale, Mapping):
            scale = _by_name(scale).get(feature, "auto")
        limits = self.limits
        if isinstance(limits, Mapping):
            limits = _by_name(limits).get(feature)
        return AxisChoice(feature, scale, limits)

    def check_features(self, numbers: Sequence[str]) -> None:
        """Refuse a choice for any feature but these `numbers`: it would do nothing."""
        for option, chosen in (("axis", self.axis), ("limits", self.limits)):
            if not isinstance(chosen, Mapping):
                continue
            for feature in _by_name(chosen):
                if feature not in numbers:
                    raise ValueError(
                        f"{option} names {feature!r}, which is not among the numbers "
                        f"drawn: {', '.join(dict.fromkeys(numbers)) or 'none'}."
                    )


def check_choice(name: str, value: object, *choices: object) -> None:
    if value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}, not {value!r}.")


def _by_name[Value](chosen: Mapping[str, Value]) -> dict[str, Value]:
    """Features are named by text, even where the table's columns are not."""
    return {str(feature): value for feature, value in chosen.items()}


def _each(chosen: object) -> list[object]:
    if isinstance(chosen, Mapping):
        return list(chosen.values())
    return [chosen]


def _check_limits(name: str, limits: object) -> None:
    if limits is None:
        return
    pair = np.asarray(limits, dtype=object)
    if pair.shape == (2,):
        ends = [end for end in pair if end is not None]
        are_numbers = all(isinstance(end, Real) and isfinite(end) for end in ends)
        if are_numbers and (np.diff(ends) > 0).all():
            return
    raise ValueError(
        f"{name} must be a low and a high number, such as (0, 50) or (None, 50), "
        f"not {limits!r}."
    )


def _is_size(size: object) -> bool:
    if isinstance(size, Sequence) and len(size) == 2 and size[1] is None:
        return _is_positive(size[0], shape=())
    return _is_positive(size, shape=(2,))


def _is_positive(value: object, shape: tuple[int, ...]) -> bool:
    array = np.asarray(value)
    if array.shape != shape or array.dtype.kind not in "iuf":
        return False
    return bool(np.all((array > 0) & np.isfinite(array)))
