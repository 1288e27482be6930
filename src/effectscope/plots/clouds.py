"""Very many points or lines: all of them drawn, quickly, into a small file."""

from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection

from effectscope.plots.colours import Tints
from effectscope.plots.style import Style
from effectscope.support.typing import Array

_BEHIND_CURVES = 1.2  # a z-order

_MOST_SCATTERED = 10_000  # more points than this are slow to draw one by one
_LAYERS = 8  # thin enough that no colour buries another
_MOST_VECTOR_LINES = 200  # more make a PDF large, so they become an image
_MOST_STROKED_LINES = 2_000  # more are slow to draw, and merge into one blot

_DENSITY_DPI = 130  # one pixel is then as wide as a stroked line
_LONE_LINE_OPACITY = 0.12  # one odd line must still show
_OPACITY_RANGE = 0.8

_GOLDEN_SECTION = (np.sqrt(5) - 1) / 2  # its multiples fill an interval most evenly


def jitter(count: int) -> Array:
    """Offsets that fill -0.5 to 0.5 evenly, the same every time."""
    return (0.5 + np.arange(count) * _GOLDEN_SECTION) % 1 - 0.5


def draw_points(ax: Axes, x: Array, y: Array, tints: Tints) -> None:
    # The more points there are, the smaller and fainter each one is.
    magnitude = np.log10(max(len(x), 1))
    diameter = float(np.interp(magnitude, [2, 3, 4, 6], [3.6, 2.8, 1.9, 1.0]))
    alpha = float(np.interp(magnitude, [2, 4, 6], [0.6, 0.35, 0.2]))
    if tints.varied:  # faint colours cannot be told apart
        alpha += 0.3
    style: Style = {"alpha": alpha, "rasterized": True, "zorder": _BEHIND_CURVES}

    # Shuffled, so that a sorted table does not put one colour on top.
    shuffled = np.random.default_rng(0).permutation(len(x))
    top = shuffled[:_MOST_SCATTERED]
    beneath = shuffled[_MOST_SCATTERED:]

    # Stamping markers of one colour is ten times quicker than a scatter.
    stamp: Style = {"markersize": diameter, "markeredgewidth": 0, **style}
    for turn, layer in enumerate(np.array_split(beneath, _LAYERS)):
        codes = tints.codes[layer]
        for code in np.random.default_rng(turn).permutation(np.unique(codes)):
            rows = layer[codes == code]
            ax.plot(x[rows], y[rows], "o", color=tints.colours[code], **stamp)

    colours = tints.colours[tints.codes[top]]
    ax.scatter(x[top], y[top], s=diameter**2, c=colours, linewidths=0, **style)


def draw_lines(ax: Axes, x: Array, lines: Array, tints: Tints) -> None:
    """`lines` is rows by `x`, which rises."""
    if len(lines) > _MOST_STROKED_LINES:
        ax.add_artist(DensityImage(x, lines, tints))
        ax.update_datalim([(x[0], np.nanmin(lines)), (x[-1], np.nanmax(lines))])
        return
    # The more lines there are, the fainter each one is.
    alpha = float(np.clip(3 / np.sqrt(len(lines)), 0.08, 0.7))
    if tints.varied:
        alpha *= 1.4
    vertices = np.stack([np.broadcast_to(x, lines.shape), lines], axis=-1)
    strokes = LineCollection(
        list(vertices),
        colors=tints.colours[tints.codes],
        linewidths=0.5,
        alpha=alpha,
        zorder=_BEHIND_CURVES,
        rasterized=len(lines) > _MOST_VECTOR_LINES,
    )
    ax.add_collection(strokes)


class DensityImage(Artist):
    """Lines as an image, made anew at the size at which it is drawn.

    A pixel has the mean colour of the lines through it, and darkens with their number.
    """

    zorder = _BEHIND_CURVES

    def __init__(self, x: Array, lines: Array, tints: Tints) -> None:
        super().__init__()
        self.x = x
        self.lines = lines
        self.tints = tints
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        ax = cast(Axes, self.axes)
        zoom = renderer.get_image_magnification()
        # So many of the device's pixels make one of ours.
        grain = max(1, round(ax.figure.dpi * zoom / _DENSITY_DPI))
        scale = zoom / grain
        height = max(1, int(ax.bbox.height * scale))
        width = max(1, int(ax.bbox.width * scale))

        x = (_x_pixels(ax, self.x) - ax.bbox.x0) * scale
        y_on_page = [_y_pixels(ax, values) for values in self.lines.T]
        y = (np.nan_to_num(y_on_page) - ax.bbox.y0) * scale
        image = self._paint(self._count(x, y, height, width))
        image = image.repeat(grain, axis=0).repeat(grain, axis=1)

        context = renderer.new_gc()
        renderer.draw_image(context, ax.bbox.x0, ax.bbox.y0, image)
        context.restore()

    def _count(self, x: Array, y: Array, height: int, width: int) -> Array:
        """The lines of each colour through each pixel, from the bottom row up.

        `x` and `y` (`x` by lines) are in pixels. In each column a line covers the
        pixels between its heights there and in the column before. It adds one where
        that run starts and takes one away past its end, so a running sum counts lines.
        """
        n_colours = len(self.tints.colours)
        counts = np.zeros((height, width, n_colours), dtype=np.float32)
        y = y.astype(np.float32)
        # Each colour has a slot for each pixel, one for lines below the panel, one for
        # lines above it, and one past the end of those.
        slots = height + 3
        first_slot = self.tints.codes * slots
        n_slots = n_colours * slots

        before = None
        for column in range(max(0, int(x[0])), min(width, int(x[-1]) + 1)):
            heights = _heights_at(column, x, y)
            now = np.clip(heights + 1, 0, height + 1).astype(np.intp) + first_slot
            if before is None:
                before = now
            starts = np.bincount(np.minimum(now, before), minlength=n_slots)
            ends = np.bincount(np.maximum(now, before) + 1, minlength=n_slots)
            covering = np.cumsum(starts - ends).reshape(n_colours, slots)
            counts[:, column] = covering[:, 1 : height + 1].T
            before = now
        return counts

    def _paint(self, counts: Array) -> Array:
        """RGBA bytes."""
        total = counts.sum(axis=-1)
        image = counts @ self.tints.colours / np.maximum(total, 1)[..., None]
        density = np.sqrt(total / total.max(initial=1))
        opacity = _LONE_LINE_OPACITY + _OPACITY_RANGE * density
        image[..., 3] = np.where(total > 0, opacity, 0)
        return (image * 255).round().astype(np.uint8)


def _x_pixels(ax: Axes, x: Array) -> Array:
    points = np.column_stack([x, np.zeros_like(x)])
    return ax.get_xaxis_transform().transform(points)[:, 0]


def _y_pixels(ax: Axes, y: Array) -> Array:
    points = np.column_stack([np.zeros_like(y), y])
    return ax.get_yaxis_transform().transform(points)[:, 1]


def _heights_at(column: int, x: Array, y: Array) -> Array:
    """Each line's height in a column of pixels, between its two nearest points."""
    position = np.interp(column, x, np.arange(len(x)))
    left = min(int(position), len(x) - 2)
    share = np.float32(position - left)
    return y[left] + share * (y[left + 1] - y[left])
