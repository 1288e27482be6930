"""Reading a drawn figure."""

from itertools import combinations

from matplotlib.text import Annotation, Text


def marks(ax, label):
    return [artist for artist in ax.get_children() if artist.get_label() == label]


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text)).replace("\n", " ")


def ticks(axis):
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
    return [label for place, label in pairs if low <= place <= high]


def tick_names(axis):
    return [label.get_text() for label in ticks(axis)]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def threshold_labels(ax):
    return [
        text for text in ax.texts if isinstance(text, Annotation) and text.arrow_patch
    ]


def box(text):
    """Without an annotation's leader line."""
    return Text.get_window_extent(text)


def overlapping(texts):
    return [
        (a, b)
        for a, b in combinations(texts, 2)
        if box(a).padded(-0.5).overlaps(box(b).padded(-0.5))
    ]


def height_of(ax, value):
    return ax.transData.transform((0, value))[1]
