"""A layout for panels that do not fill their last row."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import Bbox


class CentredLayout(ConstrainedLayoutEngine):
    """Lays out the grid, and then moves its last row to the middle.

    Panels that straddled two columns of the grid would come out in unequal sizes.
    """

    def __init__(self, first_row: list[Axes], last_row: list[Axes]) -> None:
        super().__init__()
        self._first_row = first_row
        self._last_row = last_row

    def execute(self, fig: Figure) -> None:
        super().execute(fig)
        full = _extent(self._first_row)
        short = _extent(self._last_row)
        shift = full.intervalx.mean() - short.intervalx.mean()
        for ax in fig.axes:  # colour bars move with their panels
            box = ax.get_position(original=True)
            if ax.get_in_layout() and short.containsy(box.intervaly.mean()):
                ax.set_position(box.translated(shift, 0))
                ax.set_in_layout(True)  # setting a position takes it out


def _extent(row: list[Axes]) -> Bbox:
    return Bbox.union([ax.get_position(original=True) for ax in row])
