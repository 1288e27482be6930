"""Curves laid out three ways: as a table, as a chart's data, and as a CSV file.

A chart takes its labels and read-outs from the table beside it. So the two cannot
differ, and the page holds each text once.
"""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from io import StringIO
from urllib.parse import quote

from effectscope.report.findings import Axis, Curve, Reading, table_of
from effectscope.results.export import as_text
from effectscope.support.wording import printable

_SHARED_COLUMNS = 2  # every curve's table starts with the point and its rows
_BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read a file as UTF-8


@dataclass(frozen=True)
class Column:
    """A table's column. One that belongs to a curve is shown only while that is."""

    heading: str
    cells: Sequence[str]
    curve: int | None = None


@dataclass(frozen=True)
class Exhibit:
    """What the template needs for one chart."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    chart: dict[str, object]
    csv_url: str


def exhibit(
    label: str,
    axis: Axis,
    curves: Sequence[Curve],
    outputs: Sequence[str],
    readings: Sequence[Reading] = (),
) -> Exhibit:
    """Lay out curves that share an axis, for every output and scale at once."""
    headings = [_heading(curve, outputs) for curve in curves]
    columns = _columns(label, axis, curves, headings)
    return Exhibit(
        columns=columns,
        rows=list(zip(*(column.cells for column in columns), strict=True)),
        chart=_chart(axis, curves, readings),
        csv_url=_curves_url(label, axis, curves, headings),
    )


def csv_url(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A link's target that holds a CSV file, in which no text is a formula."""
    file = StringIO()
    writer = csv.writer(file)
    for row in [headings, *rows]:
        writer.writerow(_csv_cell(cell) for cell in row)
    content = quote(_BYTE_ORDER_MARK + file.getvalue(), safe=", :()")
    return f"data:text/csv;charset=utf-8,{content}"


def _csv_cell(cell: object) -> object:
    if isinstance(cell, str):
        return as_text(printable(cell))
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell


def _heading(curve: Curve, outputs: Sequence[str]) -> str:
    """The quantity with its unit, and whatever tells this curve from the others."""
    parts = [curve.name, curve.quantity]
    output = outputs[curve.output]
    if len(outputs) > 1 and output not in curve.quantity:
        parts.insert(0, output)
    return ": ".join(part for part in parts if part)


def _columns(
    label: str, axis: Axis, curves: Sequence[Curve], headings: Sequence[str]
) -> list[Column]:
    columns: list[Column] = []
    for place, curve in enumerate(curves):
        table = table_of(label, axis, curve)
        cells = list(zip(*table.rows, strict=True))
        if not columns:
            columns += map(Column, table.columns[:_SHARED_COLUMNS], cells, strict=False)
        names = [headings[place], *table.columns[_SHARED_COLUMNS + 1 :]]
        for name, texts in zip(names, cells[_SHARED_COLUMNS:], strict=True):
            columns.append(Column(name, texts, place))
    return columns


def _curves_url(
    label: str, axis: Axis, curves: Sequence[Curve], headings: Sequence[str]
) -> str:
    """Bare numbers, which a spreadsheet can use, under headings with their units."""
    points: list[object] = list(axis.labels)
    if axis.kind == "number":
        for place, x in enumerate(axis.x):
            if x is not None:
                points[place] = x
    names = [label, "rows"]
    columns: list[Sequence[object]] = [points, axis.rows]
    for heading, curve in zip(headings, curves, strict=True):
        names.append(heading)
        columns.append(curve.values)
        if curve.lower:
            names += [f"{heading}, 95% range from", f"{heading}, 95% range to"]
            columns += [curve.lower, curve.upper]
    return csv_url(names, zip(*columns, strict=True))


def _chart(
    axis: Axis, curves: Sequence[Curve], readings: Sequence[Reading]
) -> dict[str, object]:
    return {
        "kind": axis.kind,
        "x": axis.x,
        "rows": axis.rows,
        "edges": axis.edges,
        "density": axis.density,
        "curves": [_series(curve) for curve in curves],
        "marks": {reading.output: _marks(reading) for reading in readings},
    }


def _series(curve: Curve) -> dict[str, object]:
    return {
        "output": curve.output,
        "scale": curve.scale,
        "name": printable(curve.name),
        "quantity": printable(curve.quantity),
        "suffix": curve.suffix,
        "average": curve.average,
        "values": curve.values,
        "lower": curve.lower,
        "upper": curve.upper,
    }


def _marks(reading: Reading) -> dict[str, object]:
    return {
        "cited": reading.cited,
        "landmarks": [asdict(landmark) for landmark in reading.landmarks],
    }
