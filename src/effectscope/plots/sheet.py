"""A figure's panels, legend, notes and fonts, on a new figure or on the user's axes.

Lengths are in points, unless their names say otherwise.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import ceil, sqrt
from string import ascii_uppercase
from typing import Literal, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure, SubplotParams
from matplotlib.text import Text

from effectscope.plots import fonts
from effectscope.plots.centring import CentredLayout
from effectscope.plots.lettering import Lettering
from effectscope.plots.output import Page, close, new_page, show_once
from effectscope.plots.settings import Layout
from effectscope.plots.style import MUTED, Style
from effectscope.support.wording import printable

type Side = Literal["x", "y"]
type LegendKey = Artist | tuple[Artist, ...]

POINTS_PER_INCH = 72
_FONT_SIZE = 9  # suits a journal's column. Default sizes grow with a larger font.

# Shares of the font size.
_LETTER = 1.15  # a panel's
_SMALL = 0.9  # ticks and legends
_TINY = 0.8  # notes

# In ems.
_LABEL_LINE = 1.2
_NOTE_LINE = 1.25
_LEGEND_ROW = 1.6
_LEGEND_KEY = 4.2  # a key and the gaps on both sides of it
_COLOUR_BAR = 4.5  # with its ticks and label

# In inches: the room for ticks and axis labels.
_LEFT_MARGIN = 0.75
_BOTTOM_MARGIN = 0.55
_EXTRA_WIDTH = 0.6

_NARROWEST = 0.6  # of a panel's default size: less leaves no room for the data
_STRETCH = (0.8, 1.15)  # how far a panel's height follows its width


class Inches(NamedTuple):
    """A size. One that `has_rows` of text needs its height at any width."""

    width: float
    height: float
    has_rows: bool = False


class _LegendPlan(NamedTuple):
    lines: int
    labels: list[str]
    columns: int


@dataclass(eq=False)
class Panel:
    """One axes. Its lengths are estimates, since the layout comes last.

    Attributes
    ----------
    remarks
        Small lines under the x label.
    hang
        The extra height that long labels and remarks take.
    """

    ax: Axes
    sheet: Sheet
    width: float
    height: float
    remarks: list[str] = field(default_factory=list)
    hang: float = 0.0

    @property
    def em(self) -> float:
        """The size of tick labels."""
        return self.sheet.em * _SMALL

    @property
    def lettering(self) -> Lettering:
        return self.sheet.lettering

    def narrow(self, points: float, keep: float = 1 / 2) -> None:
        """Give up width to something alongside, but `keep` at least this share."""
        self.width = max(self.width - points, self.width * keep)

    def label(self, side: Side, words: str) -> None:
        em = self.sheet.em
        if side == "x":
            words = self.lettering.wrap_label(words, self.width / em)
            self.ax.set_xlabel(words, fontsize=em)
            self.hang += _LABEL_LINE * em * words.count("\n")
        else:
            words = self.lettering.wrap_label(words, self.height / em)
            self.ax.set_ylabel(words, fontsize=em)

    def title(self, words: str | None) -> None:
        if words is None:
            return
        em = self.sheet.em
        words = self.lettering.wrap(words, self.width / em)
        self.ax.set_title(words, fontsize=em)
        self.hang += _LABEL_LINE * em * (words.count("\n") + 1)

    def lift_title(self, points: float) -> None:
        """Make room for labels between the axes and any title."""
        pad = rcParams["axes.titlepad"] + points
        self.ax.set_title(self.ax.get_title(), fontsize=self.sheet.em, pad=pad)

    def letter(self, letter: str) -> None:
        """Above the top left corner, clear of the ticks and of any title."""
        em = self.sheet.em
        self.ax.annotate(
            letter,
            xy=(0, 1),
            xycoords="axes fraction",
            xytext=(-0.4 * em, 0.6 * em),
            textcoords="offset points",
            ha="right",
            va="bottom",
            fontsize=_LETTER * em,
            fontweight="bold",
        )
        self.hang += _LABEL_LINE * _LETTER * em

    def colour_bar(
        self, colours: ScalarMappable, words: str, extend: str | None = None
    ) -> Colorbar:
        bar = self.ax.figure.colorbar(
            colours, ax=self.ax, fraction=0.05, pad=0.03, aspect=25, extend=extend
        )
        words = self.lettering.wrap_label(words, self.height / self.em)
        bar.set_label(words, fontsize=self.em)
        bar.ax.tick_params(labelsize=self.sheet.em * _TINY, length=2, width=0.6)
        bar.ax.spines["outline"].set_visible(False)
        self.sheet.axes.append(bar.ax)
        self.narrow(_COLOUR_BAR * self.em)
        return bar

    def draw_remarks(self) -> None:
        if not self.remarks:
            return
        em = self.sheet.em * _TINY
        # They may reach a little under what stands beside the axes.
        whole = self.ax.bbox.width * POINTS_PER_INCH / self.ax.figure.dpi
        room = max(self.width, 0.75 * whole)
        lines = []
        for remark in self.remarks:
            if self.lettering.width(remark) > room / em:  # break between clauses first
                remark = remark.replace("; ", ";\n")
            lines.append(self.lettering.wrap(remark, room / em))
        words = "\n".join(lines)
        self.ax.annotate(
            words,
            xy=(0.5, 0),
            xycoords=self.ax.xaxis.label,
            xytext=(0, -2),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize=em,
            color=MUTED,
        )
        self.hang += _NOTE_LINE * em * (words.count("\n") + 1)


class Sheet:
    """Collects what belongs to the whole figure while its panels are drawn.

    Attributes
    ----------
    own
        Whether the figure was made here, rather than by the user.
    grows
        Whether the figure may become taller to hold its text.
    em
        The size of axis labels.
    keys
        The legend's entries.
    """

    def __init__(self, layout: Layout, count: int, cell: Inches) -> None:
        self.layout = layout
        self.own = layout.ax is None
        self.grows = self.own and (layout.size is None or layout.size[1] is None)
        self.families = fonts.chosen(layout.font)
        self.lettering = Lettering(self.families)
        if self.own:
            self.em = layout.font_size or _FONT_SIZE
            self.columns = min(count, layout.columns or self._fitting(count, cell))
            self.axes = self._new_axes(count, cell)
        else:
            self.em = layout.font_size or rcParams["font.size"]
            self.columns = 1
            self.axes = _users_axes(layout, count)
        # Twice, to reach the root from axes in a subfigure.
        self.figure = self.axes[0].figure.figure
        self.panels = [self._panel(ax) for ax in self.axes]
        self.keys: dict[str, LegendKey] = {}
        self.notes: list[str] = []
        self._extra_height = 0.0
        self._users_text: dict[Text, str] = {}
        if not self.own:
            self._users_text = {label: label.get_text() for label in self._texts()}

    @property
    def width(self) -> float:
        return self.figure.get_figwidth() * POINTS_PER_INCH

    def keys_first(self, labels: Iterable[str]) -> None:
        """Move these entries to the front of the legend."""
        first = {label: self.keys[label] for label in labels if label in self.keys}
        self.keys = first | self.keys

    def add_legend(self, host: Panel) -> float:
        """Draw the legend above the panels, or within `host` if that is the user's.

        Returns the height that it takes within `host`.
        """
        if not self.keys or not self.layout.legend:
            return 0.0
        if self.own:
            em = self.em * _SMALL
            place = "outside upper center"
            self._extra_height += self._legend(self.figure, place, self.width, em)
            return 0.0
        return self._legend(host.ax, "upper center", host.width, self.em * _TINY)

    def finish(self) -> None:
        if self.layout.notes:
            self._add_notes()
        for place, panel in enumerate(self.panels):
            panel.draw_remarks()
            if self.layout.letters:
                panel.letter(_letter(place, small=self.layout.letters == "a"))
        if self.grows:
            self._grow()
        self._set_fonts()
        show_once(self.figure)

    def _fitting(self, count: int, cell: Inches) -> int:
        """The default columns, or fewer if the user's width cannot hold them."""
        columns = _default_columns(count)
        if self.layout.size is None:
            return columns
        width, height = self.layout.size
        fitting = max(1, int((width - _EXTRA_WIDTH) / (_NARROWEST * cell.width)))
        if height is not None:  # rows need their room too
            rows = max(1, int(height / (_NARROWEST * cell.height)))
            fitting = max(fitting, ceil(count / rows))
        return min(columns, fitting)

    def _size(self, rows: int, cell: Inches) -> Inches:
        scale = max(1, self.em / _FONT_SIZE)
        natural_width = scale * (cell.width * self.columns + _EXTRA_WIDTH)
        natural_height = scale * cell.height * rows
        width, height = self.layout.size or (natural_width, natural_height)
        if height is None:
            height = natural_height
            if not cell.has_rows:
                height *= float(np.clip(width / natural_width, *_STRETCH))
        return Inches(width, height)

    def _new_axes(self, count: int, cell: Inches) -> list[Axes]:
        rows = ceil(count / self.columns)
        width, height, _ = self._size(rows, cell)
        # Near what the layout will give, so that panels know their room in advance.
        margins = SubplotParams(
            left=min(0.4, _LEFT_MARGIN / width),
            bottom=min(0.4, _BOTTOM_MARGIN / height),
            right=0.98,
            top=0.98,
            wspace=0.12,
            hspace=0.3,
        )
        size = (width, height)
        page = new_page(figsize=size, layout="constrained", subplotpars=margins)
        grid = page.add_gridspec(rows, self.columns)
        axes = [page.add_subplot(grid[place]) for place in range(count)]
        if left_over := count % self.columns:
            centred = CentredLayout(axes[: self.columns], axes[-left_over:])
            page.set_layout_engine(centred)
        return axes

    def _panel(self, ax: Axes) -> Panel:
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=self.em * _SMALL, top=False, right=False)
        pixel = POINTS_PER_INCH / self.figure.dpi
        return Panel(ax, self, ax.bbox.width * pixel, ax.bbox.height * pixel)

    def _legend(
        self, owner: Figure | Axes, place: str, width: float, em: float
    ) -> float:
        """Draw the legend in as few rows as fit, and return its height."""
        room = 0.94 * width / em - 1  # text is wider at some dpi
        # One long entry would put all in one column, so try wrapping it to half.
        plans = [self._legend_plan(room, room / parts) for parts in (1, 1.7)]
        lines, labels, columns = min(plans, key=lambda plan: plan.lines)
        style: Style = {
            "loc": place,
            "ncols": columns,
            "frameon": False,
            "fontsize": em,
            "handlelength": 2.7,
            "columnspacing": 1.1,
            "handletextpad": 0.5,
            "borderpad": 0,
        }
        # The labels are set afterwards, or a leading underscore would hide an entry.
        keys = list(self.keys.values())
        legend = owner.legend(keys, ["-"] * len(labels), **style)  # type: ignore[arg-type]
        for entry, label in zip(legend.get_texts(), labels, strict=True):
            entry.set_text(label)

        return em * (_LEGEND_ROW * lines + 0.5)

    def _legend_plan(self, room: float, longest: float) -> _LegendPlan:
        wrap = self.lettering.wrap
        labels = [wrap(label, longest - _LEGEND_KEY) for label in self.keys]
        widths = [self.lettering.width(label) + _LEGEND_KEY for label in labels]
        columns = _legend_columns(widths, room)
        lines = [label.count("\n") + 1 for label in labels]
        tallest = max(column.sum() for column in np.array_split(lines, columns))
        return _LegendPlan(int(tallest), labels, columns)

    def _add_notes(self) -> None:
        notes = list(dict.fromkeys(self.notes))
        if not self.own:
            self.panels[0].remarks += notes
        elif notes:
            em = self.em * _TINY
            room = 0.9 * self.width / em  # a margin, and text is wider at some dpi
            words = self.lettering.wrap(" ".join(notes), room)
            self.figure.supxlabel(words, x=0.01, ha="left", fontsize=em, color=MUTED)
            lines = words.count("\n") + 1
            self._extra_height += _NOTE_LINE * em * (lines + 0.5)

    def _grow(self) -> None:
        """Make the figure taller by what its legend, notes and long labels take."""
        extra = self._extra_height
        for first in range(0, len(self.panels), self.columns):
            row = self.panels[first : first + self.columns]
            extra += max(panel.hang for panel in row)
        self.figure.set_figheight(self.figure.get_figheight() + extra / POINTS_PER_INCH)

    def _texts(self) -> list[Text]:
        if self.own:
            return self.figure.findobj(Text)
        return [label for ax in self.axes for label in ax.findobj(Text)]

    def _set_fonts(self) -> None:
        """Draw our text as typed, in fonts that have its glyphs. Leave the user's."""
        labels = []
        for label in self._texts():
            if self._users_text.get(label) != label.get_text():
                label.set_text(printable(label.get_text()))
                labels.append(label)
        all_words = "".join(label.get_text() for label in labels)
        families = fonts.covering(self.families, all_words)
        for label in labels:
            label.set(fontfamily=families, parse_math=False, usetex=False)
        for ax in self.axes:
            ax.tick_params(labelfontfamily=families)
        if isinstance(self.figure, Page):
            self.figure.families = [*self.figure.families, *families]
            self.figure.lacks_glyphs = not fonts.can_draw(families, all_words)


@contextmanager
def open_sheet(layout: Layout, count: int, cell: Inches) -> Iterator[Sheet]:
    """A sheet of `count` panels, by default each the size of `cell`.

    An error leaves no figure open.
    """
    if not count:
        raise ValueError("This result holds nothing to draw.")
    sheet = Sheet(layout, count, cell)
    try:
        yield sheet
        sheet.finish()
    except BaseException:
        if sheet.own:
            close(sheet.figure)
        raise


def _default_columns(count: int) -> int:
    """Near a square, but taller than wide where there are many panels."""
    if count == 4:
        return 2
    if count <= 9:
        return 3
    return max(4, round(sqrt(count) * 0.8))


def _letter(place: int, small: bool) -> str:
    """A to Z, then AA, BB and so on."""
    rounds, place = divmod(place, len(ascii_uppercase))
    letter = ascii_uppercase[place] * (rounds + 1)
    return letter.lower() if small else letter


def _users_axes(layout: Layout, count: int) -> list[Axes]:
    given = layout.ax
    if isinstance(given, Mapping):  # from `subplot_mosaic`
        given = list(given.values())
    axes = list(np.array(given, dtype=object).ravel())
    if not all(isinstance(ax, Axes) for ax in axes):
        raise TypeError(
            "ax must be a matplotlib Axes or an array of them, "
            f"not {type(layout.ax).__name__}."
        )
    if len(axes) != count:
        panels = "1 panel" if count == 1 else f"{count} panels"
        raise ValueError(
            f"This figure has {panels}, but ax holds {len(axes)}. "
            "Pass one axes for each panel, or leave ax out."
        )
    if layout.size is not None or layout.columns is not None:
        raise ValueError(
            "size and columns shape a new figure. Leave them out when you pass ax."
        )
    return axes


def _legend_columns(widths: Sequence[float], room: float) -> int:
    """The most columns in which entries of these widths fit."""
    for rows in range(1, len(widths)):
        count = ceil(len(widths) / rows)
        columns = np.array_split(widths, count)
        if sum(column.max() for column in columns) <= room:
            return count
    return 1
