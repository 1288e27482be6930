"""Where a figure goes: to pyplot, a notebook, a file or bytes."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from io import BytesIO
from numbers import Real
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from effectscope.plots.fonts import is_truetype, without_glyph_warnings
from effectscope.support.files import replacing

# Without dates, the same figure gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "tif": {},
    "tiff": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
# PDF's numbers for two ways to embed a font. Editors can change text only in TrueType.
_TRUETYPE = 42
_TYPE_3 = 3

_offscreen = ContextVar("offscreen", default=False)
_writing = threading.RLock()


class Page(Figure):
    """A figure that keeps its text as text when saved."""

    families: Sequence[str] = ()
    lacks_glyphs = False

    def draw(self, renderer: RendererBase) -> None:
        with without_glyph_warnings(self.lacks_glyphs):
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with _text_as_text(self):
            super().savefig(*args, **kwargs)


def new_page(**options: Any) -> Page:
    """A figure that `plt.show()` will show, unless it is only to be written."""
    pyplot_is_safe = threading.current_thread() is threading.main_thread()
    if _offscreen.get() or not pyplot_is_safe:
        page = Page(**options)
        FigureCanvasAgg(page)
        return page
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=Page, **options)  # type: ignore[return-value]


def show_once(figure: Figure) -> None:
    """Close the figure as a notebook shows it.

    A notebook shows a cell's last value and then pyplot's open figures, so this one
    would appear twice.
    """
    if figure.canvas.manager is not None and "inline" in matplotlib.get_backend():
        figure._repr_mimebundle_ = partial(close, figure)  # type: ignore[attr-defined]


def close(figure: Figure, **_: object) -> None:
    if figure.canvas.manager is not None:
        from matplotlib import pyplot

        pyplot.close(figure)


def save(
    draw: Callable[[], Figure], path: str | os.PathLike[str], *, dpi: float = 300
) -> None:
    """Write the figure that `draw` makes in the format that the path ends in."""
    format = Path(path).suffix.lower().lstrip(".")
    with replacing(path) as draft:
        draft.write_bytes(render(draw, format, dpi=dpi))


def render(
    draw: Callable[[], Figure], format: str = "svg", *, dpi: float = 150
) -> bytes:
    """A figure as the bytes of a file. It is never opened in pyplot.

    Parameters
    ----------
    draw : callable
        Makes the figure when called without arguments, as a result's `plot` does.
    format : {"svg", "png", "tiff", "pdf"}, default "svg"
        The kind of file.
    dpi : float, default 150
        Dots per inch, for a PNG or TIFF and for the points within a PDF or SVG.

    Returns
    -------
    bytes
        The file's content. The same figure always gives the same bytes.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> render(Figure, "pdf")[:4]
    b'%PDF'
    """
    if format not in _METADATA:
        raise ValueError(
            f"A figure is written as png, tiff, pdf or svg, not {format!r}."
        )
    if format in ("tif", "tiff"):
        return _as_tiff(render(draw, "png", dpi=dpi), dpi)
    if not isinstance(dpi, Real) or not 0 < float(dpi) < float("inf"):
        raise ValueError(f"dpi must be a positive number, such as 300, not {dpi!r}.")
    token = _offscreen.set(True)
    try:
        figure = draw()
    finally:
        _offscreen.reset(token)
    buffer = BytesIO()
    with _text_as_text(figure):
        _fix_layout(figure)
        figure.savefig(
            buffer,
            format=format,
            dpi=dpi,
            # False, unlike None, overrides a global "tight", which changes the size.
            bbox_inches=False,  # type: ignore[arg-type]
            metadata=_METADATA[format],
        )
    return buffer.getvalue()


def _as_tiff(png: bytes, dpi: float) -> bytes:
    """As journals ask for it: without transparency, and compressed without loss."""
    image = Image.open(BytesIO(png)).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    buffer = BytesIO()
    on_white.convert("RGB").save(buffer, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
    return buffer.getvalue()


def _fix_layout(figure: Figure) -> None:
    """Lay the figure out now. Left to `savefig`, every point is rasterised twice."""
    engine = figure.get_layout_engine()
    if engine and isinstance(figure, Page) and figure.canvas.manager is None:
        engine.execute(figure)
        figure.set_layout_engine(None)


@contextmanager
def _text_as_text(figure: Figure) -> Iterator[None]:
    """Keep text as text in the files that are written meanwhile.

    Matplotlib reads this only from its global settings, so they are changed under a
    lock and put back.
    """
    families = getattr(figure, "families", ())
    lacks_glyphs = getattr(figure, "lacks_glyphs", False)
    wanted: dict[Any, Any] = {
        "svg.fonttype": "none",
        "svg.hashsalt": "effectscope",
        "svg.image_inline": True,
        "pdf.fonttype": _TRUETYPE if is_truetype(families) else _TYPE_3,
    }
    with _writing, without_glyph_warnings(lacks_glyphs):
        before = {key: matplotlib.rcParams[key] for key in wanted}
        matplotlib.rcParams.update(wanted)
        try:
            yield
        finally:
            matplotlib.rcParams.update(before)
