"""What every result shares: how it was made, a frame, a figure and a file.

Figures import matplotlib only when one is drawn, as that import is slow.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from effectscope.curves.records import Frozen
from effectscope.results.export import FRAME_ENDINGS, write_frame
from effectscope.results.paragraph import Account, paragraph
from effectscope.results.provenance import Provenance
from effectscope.support.typing import Scale

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from effectscope.plots.settings import Letters, Size, UserAxes

FIGURE_ENDINGS = (".png", ".pdf", ".svg", ".tif", ".tiff")

_PREVIEW_ROWS = 12  # fit in a notebook's cell without scrolling


@dataclass(frozen=True, eq=False, repr=False)
class Result(Frozen, ABC):
    """Numbers about a model, without the model.

    A result is frozen. It can be pickled, and opens in every later version.

    Attributes
    ----------
    provenance : Provenance
        How it was made: the scale, the unit, the outputs and the rows.
    """

    provenance: Provenance

    @property
    def scale(self) -> Scale:
        """`"response"` or `"link"`."""
        return self.provenance.scale

    @property
    def outputs(self) -> list[Hashable]:
        """The classes or outputs, in the order of the arrays' last axis."""
        return list(self.provenance.outputs)

    @property
    def engine(self) -> str | None:
        """`"trees"` or `"predict"`."""
        return self.provenance.engine

    @property
    def notes(self) -> tuple[str, ...]:
        """Any sampling, and why the tree engine did not run on a tree model."""
        return self.provenance.notes

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The numbers as a tidy table."""

    @abstractmethod
    def to_table(self) -> pd.DataFrame:
        """The numbers as text for a paper, rounded to suit their intervals."""

    def methods_text(self) -> str:
        """A paragraph for a paper's methods section.

        Returns
        -------
        str
            What was computed, with the settings and the versions of that time. The
            works that it cites follow a blank line.

        Examples
        --------
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0, 3.0, 4.0]})
        >>> es.Explainer(lambda rows: rows["dose"], X).pdp().methods_text()[:58]
        'We computed partial dependence (Friedman, 2001) of dose on'
        """
        return paragraph(self._account(), self.provenance)

    @abstractmethod
    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw the result. Each kind of result adds options of its own to these.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        output : label, optional
            Draw only this class or output.
        size : (float, float), optional
            Width and height in inches. By default the figure grows with its panels.
            With a height of None, it is as tall as it needs to be at that width.
        columns : int, optional
            Panels in a row.
        font : str or list of str, optional
            A font's name, or a fallback list.
        font_size : float, optional
            Of axis labels, in points.
        legend : bool, default True
            Draw the legend, where there is one.
        notes : bool, default True
            Print the small notes on sampling and symbols.
        letters : bool or "a", default False
            Letter the panels A, B, C, or with "a" in small letters.

        Returns
        -------
        matplotlib.figure.Figure
        """

    def save(
        self, path: str | os.PathLike[str], *, dpi: float = 300, **options: Any
    ) -> Path:
        """Write the figure or the frame to a file.

        Parameters
        ----------
        path : str or path
            Ends in .png, .tiff, .pdf or .svg for the figure, or in .csv, .parquet or
            .json for the frame.
        dpi : float, default 300
            The figure's dots per inch.
        **options
            Any of those that this result's `plot` takes.

        Returns
        -------
        pathlib.Path
            The file written.
        """
        ending = Path(path).suffix.lower()
        if ending in FIGURE_ENDINGS:
            from effectscope import plots

            plots.save(partial(self.plot, **options), path, dpi=dpi)
        elif ending in FRAME_ENDINGS:
            write_frame(self._for_file(), path)
        else:
            endings = ", ".join(FIGURE_ENDINGS + FRAME_ENDINGS)
            raise ValueError(
                f"Cannot tell what to write to {path}: "
                f"end its name with one of {endings}."
            )
        return Path(path)

    def __repr__(self) -> str:
        return "\n  ".join([f"<{self._heading()}>", *self._remarks()])

    def _repr_html_(self) -> str:
        lines = (self._heading(), *self._remarks())
        text = "".join(f"<p>{escape(line)}</p>" for line in lines)
        return text + self._preview().to_html(max_rows=_PREVIEW_ROWS, index=False)

    def _heading(self) -> str:
        provenance = self.provenance
        facts = [provenance.quantity]
        if len(provenance.outputs) > 1:
            facts.append(f"{len(provenance.outputs)} outputs")
        facts.append(f"{provenance.scale} scale")
        facts.append(f"{provenance.rows:,} rows")
        if provenance.engine:
            facts.append(f"{provenance.engine} engine")
        return f"{type(self).__name__}: {self._summary()} ({', '.join(facts)})"

    @abstractmethod
    def _summary(self) -> str:
        """What the result holds, in a few words."""

    @abstractmethod
    def _account(self) -> Account:
        """What was computed, for a methods section."""

    def _remarks(self) -> tuple[str, ...]:
        """The sentences under the heading."""
        return self.notes

    def _for_file(self) -> pd.DataFrame:
        """The frame that `save` writes, which keeps no index."""
        return self.to_frame()

    def _preview(self) -> pd.DataFrame:
        """The frame that a notebook shows."""
        return self.to_frame()


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most} more"
