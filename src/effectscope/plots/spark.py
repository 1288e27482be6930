"""A curve the size of a word."""

import numpy as np
from matplotlib.figure import Figure

from effectscope.curves.records import Curve
from effectscope.plots.output import new_page
from effectscope.plots.rulers import LEVELS, as_numbers
from effectscope.plots.style import PALE, Style, pens


def sparkline(
    curve: Curve,
    *,
    size: tuple[float, float] = (1.4, 0.4),
    limits: tuple[float, float] | None = None,
) -> Figure:
    """Draw a curve and its band, with no axes or text.

    Parameters
    ----------
    curve : Curve
        One feature's curve, such as ``result["age"]``.
    size : tuple of float, default (1.4, 0.4)
        Width and height in inches.
    limits : tuple of float, optional
        The range of the effect. Give several curves the same one to compare them.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from effectscope import plots
    >>> x = np.arange(5.0)
    >>> curve = Curve("age", "number", x, effect=x**2, counts=np.ones(5))
    >>> plots.render(lambda: plots.sparkline(curve), "png")[1:4]
    b'PNG'
    """
    page = new_page(figsize=size, layout="none", facecolor="none")
    ax = page.add_axes((0.02, 0.04, 0.96, 0.92))
    ax.set_axis_off()
    if curve.kind in LEVELS:
        x = np.arange(len(curve.x), dtype=float)
    else:
        x = as_numbers(curve.x, curve.kind)
    joined = curve.kind != "nominal" and len(x) > 1

    effects = np.atleast_2d(curve.effect.T)  # outputs by x
    for place, pen in enumerate(pens(len(effects))):
        if curve.lower is not None and curve.upper is not None:
            lower = np.atleast_2d(curve.lower.T)[place]
            upper = np.atleast_2d(curve.upper.T)[place]
            band: Style = {"color": pen.colour, "alpha": 0.25}
            if joined:
                ax.fill_between(x, lower, upper, linewidth=0, **band)
            else:
                ax.vlines(x, lower, upper, linewidth=1, **band)
        line = pen.line(joined=joined, marked=not joined)
        line |= {"linewidth": 1.2, "markersize": 2}
        ax.plot(x, effects[place], **line)

    ax.margins(0.04, 0.1)
    # Fixed before the zero line is drawn, which would otherwise stretch them.
    ax.set_ylim(limits or ax.get_ylim())
    ax.axhline(0, color=PALE, linewidth=0.7, zorder=0)
    return page
