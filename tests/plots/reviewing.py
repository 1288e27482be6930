"""What a reviewer would send a figure back for."""

from itertools import combinations

import numpy as np
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox

from tests.plots.looking import box, ticks


def faults(figure):
    """Labels that touch or leave the page, and panels that waste their room."""
    figure.draw_without_rendering()
    texts = _shown_texts(figure)
    found = []
    for first, second in combinations(texts, 2):
        if _touch(first, second):
            found.append(f"{first.get_text()!r} lies over {second.get_text()!r}")
    page = figure.bbox.padded(1)
    for text in texts:
        if not all(page.contains(*corner) for corner in box(text).corners()):
            found.append(f"{text.get_text()!r} leaves the page")
    for ax in figure.axes:
        smallest = min(ax.bbox.size) / figure.dpi
        if ax.get_label() != "<colorbar>" and smallest < 0.7:
            found.append(f"{ax.get_xlabel()!r} is only {smallest:.2f} inches")
    return found


def room_of(ax, values):
    """The share of the x axis over which the middle nine tenths of the values lie."""
    ends = np.nanquantile(values, [0.05, 0.95])
    pixels = ax.get_xaxis_transform().transform([(end, 0) for end in ends])[:, 0]
    return np.ptp(pixels.clip(*ax.bbox.intervalx)) / ax.bbox.width


def _shown_texts(figure):
    texts = list(figure.texts)
    for legend in figure.legends:
        texts += legend.get_texts()
    for ax in figure.axes:
        texts += [*ax.texts, ax.title]
        for axis in (ax.xaxis, ax.yaxis):
            texts += [*ticks(axis), axis.label, axis.get_offset_text()]
    return [text for text in texts if text.get_visible() and text.get_text()]


def _touch(first, second):
    if not box(first).padded(-1).overlaps(box(second).padded(-1)):
        return False
    if first.get_rotation() == second.get_rotation() == 45:
        return _level(first).padded(-1).overlaps(_level(second).padded(-1))
    return True


def _level(text):
    """A slanted label's box, on a page that is turned to lay it flat."""
    anchor = text.get_transform().transform(text.get_unitless_position())
    text.set_rotation(0)
    flat = Text.get_window_extent(text).get_points() - anchor
    text.set_rotation(45)
    return Bbox(flat + Affine2D().rotate_deg(-45).transform(anchor))
