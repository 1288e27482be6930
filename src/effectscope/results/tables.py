"""Frames of numbers as tables of text, for a paper."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from effectscope.results.provenance import Provenance
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support import wording

_FEWEST_DIGITS = 4  # of a feature's value; it gets more until its points differ
_MOST_DIGITS = 17
_NOISE = 1e-12  # of the largest effect

# Columns that say what a row is about, besides its feature.
_KEYS = {"method": "Method", "model": "Model", "rule": "Region", "group": "Subgroup"}
_LANDMARK_NUMBERS = {
    "size": "Step",
    "slope_before": "Slope before",
    "slope_after": "Slope after",
}


def curve_table(
    frame: pd.DataFrame,
    provenance: Provenance,
    name: str,
    bands: Bootstrap | None,
    *,
    pairs: Sequence[tuple[str, str]] = (),
    ratio: bool = False,
) -> pd.DataFrame:
    """Each point of the curves and surfaces in `frame`, with its effect."""
    by_name = {":".join(pair): pair for pair in pairs}
    table = keys(frame, provenance, by_name)
    firsts = frame["feature"].map(lambda own: by_name.get(own, [own])[0])
    table["Value"] = _values(frame, "x", firsts, provenance)
    if by_name:
        seconds = frame["feature"].map(lambda own: by_name.get(own, [None])[-1])
        table["Second value"] = _values(frame, "y", seconds, provenance)

    if not ratio:
        frame = _without_noise(frame)
    heading = f"{name}, {provenance.quantity}"
    if bands is None:
        table[heading] = _by_feature(frame, "effect")
    else:
        heading += f" ({band_words(bands)})"
        ends = ["effect", "lower", "upper"]
        table[heading] = intervals(frame[ends], bands.gives_confidence, ratio)
    if "observed_lower" in frame:
        ends = ["observed", "observed_lower", "observed_upper"]
        table["Observed (confidence interval)"] = intervals(frame[ends])
        ends = [end.replace("observed", "actual_to_expected") for end in ends]
        if frame["actual_to_expected"].notna().all():
            table["Actual to expected"] = intervals(frame[ends])
    elif "observed" in frame:
        table["Observed"] = _by_feature(frame, "observed")
    counted = "Exposure" if provenance.per_exposure else "Rows"
    table[counted] = [f"{count:,.0f}" for count in frame["count"]]
    return pd.DataFrame(table, dtype=str)


def mark_table(
    frame: pd.DataFrame, provenance: Provenance, bands: Bootstrap | None
) -> pd.DataFrame:
    """A frame of thresholds or of landmarks, each place with its interval."""
    table = keys(frame, provenance)
    place = "threshold" if "threshold" in frame else "at"
    heading = place.capitalize()
    if bands is not None:
        kind = "confidence interval"
        if not bands.gives_confidence:
            kind = f"range, {wording.MODEL_FIXED}: {wording.NOT_CONFIDENCE}"
        heading += f" ({100 * bands.level:g}% {kind})"
    if "kind" in frame:
        table["Kind"] = list(frame["kind"])
    confidence = bool(bands and bands.gives_confidence)
    rows = frame.to_dict("records")
    table[heading] = [place_text(row, place, confidence, provenance) for row in rows]

    if "direction" in frame:
        table["Direction"] = list(frame["direction"])
        table["Weak"] = ["yes" if weak else "no" for weak in frame["weak"]]
    for column, title in _LANDMARK_NUMBERS.items():
        if column in frame:
            table[title] = list(map(wording.interval, frame[column]))
    if "stability" in frame:
        table["Stability"] = shares(frame["stability"])
    return pd.DataFrame(table, dtype=str)


def keys(
    frame: pd.DataFrame,
    provenance: Provenance,
    members: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, list[str]]:
    """The columns that name each row. An entry of `members` is several features."""
    column = "feature" if "feature" in frame else "features"
    names = []
    for entry in frame[column]:
        features = (members or {}).get(entry, [entry])
        names.append(" × ".join(map(provenance.label, features)))
    table = {column.capitalize(): names}
    for key, title in _KEYS.items():
        if key in frame:
            table[title] = list(map(str, frame[key]))
    if "output" in frame:
        table["Output"] = list(map(str, frame["output"]))
    return table


def band_words(bands: Bootstrap) -> str:
    if bands.gives_confidence:
        return str(bands)
    return f"{bands}: {wording.NOT_CONFIDENCE}"


def intervals(
    ends: pd.DataFrame, confidence: bool = True, ratio: bool = False
) -> list[str]:
    """From three columns: estimates, and their lower and upper limits."""
    return [
        wording.interval(*row, confidence=confidence, ratio=ratio)
        for row in ends.to_numpy(dtype=float)
    ]


def aligned(values: pd.Series) -> list[str]:
    """Numbers with the same decimals, of which the largest has three digits."""
    texts = wording.fixed(values.fillna(0), span=values.abs().max())
    return list(np.where(values.isna(), "", texts))


def shares(values: pd.Series) -> list[str]:
    return ["" if pd.isna(share) else f"{share:.0%}" for share in values]


def with_spread(means: pd.Series, spreads: pd.Series) -> list[str]:
    """Means with their standard deviations, where they have any."""
    both = aligned(pd.concat([means, spreads]))
    pairs = zip(both[: len(means)], both[len(means) :], strict=True)
    return [f"{mean} ± {spread}" if spread else mean for mean, spread in pairs]


def _without_noise(frame: pd.DataFrame) -> pd.DataFrame:
    """With a true zero where an effect is only the rounding of larger ones."""
    effects = frame.filter(["effect", "lower", "upper"])
    is_noise = effects.abs() < _NOISE * effects["effect"].abs().max()
    return frame.assign(**effects.mask(is_noise, 0.0))


def _by_feature(frame: pd.DataFrame, column: str) -> list[str]:
    """Each feature's numbers, with the decimals that show how they differ."""
    texts = pd.Series("", index=frame.index, dtype=object)
    for _, values in frame[column].dropna().groupby(frame["feature"]):
        span = np.ptp(values) or values.abs().max()
        texts[values.index] = wording.fixed(values, span)
    return list(texts)


def _values(
    frame: pd.DataFrame, column: str, features: pd.Series, provenance: Provenance
) -> list[str]:
    """Each row's value of its feature. A row without a feature has an empty cell."""
    cells = frame[column].astype(object)
    if f"{column}_number" in frame:
        numbers = frame[f"{column}_number"]
        cells = cells.where(numbers.isna(), numbers)
    texts = pd.Series("", index=frame.index, dtype=object)
    for feature, own in cells.groupby(features):
        digits = _digits_that_differ(own)
        texts[own.index] = [_value(cell, feature, provenance, digits) for cell in own]
    return list(texts)


def _digits_that_differ(cells: pd.Series) -> int:
    numbers = {cell for cell in cells.dropna() if isinstance(cell, float)}
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
        if len({wording.number(number, digits) for number in numbers}) == len(numbers):
            return digits
    return _MOST_DIGITS


def _value(
    cell: object, feature: str, provenance: Provenance, digits: int = _FEWEST_DIGITS
) -> str:
    if pd.isna(cell):
        return "missing"
    name = provenance.level_name(feature, cell)
    if name is not None:
        return name
    if isinstance(cell, float):
        return wording.number(cell, digits)
    # A time drops its fraction of a second, and a midnight its time.
    return re.sub(r"(?<=\d\d:\d\d:\d\d)\.\d+$| 00:00:00$", "", str(cell))


def place_text(
    row: Mapping[str, object], place: str, confidence: bool, provenance: Provenance
) -> str:
    if isinstance(row.get("location"), str):
        return str(row["location"])
    names = [place]
    if pd.notna(row.get("lower")):
        names += ["lower", "upper"]
    cells = []
    for name in names:
        number = row.get(f"{name}_number")
        cells.append(row[name] if pd.isna(number) else number)
    numbers = [cell for cell in cells if isinstance(cell, float)]
    if len(numbers) == len(cells):
        estimate, *ends = numbers
        if not ends:
            return wording.number(estimate)
        return wording.interval(estimate, ends[0], ends[1], confidence=confidence)
    texts = [_value(cell, str(row["feature"]), provenance) for cell in cells]
    if len(texts) == 1:
        return texts[0]
    return wording.bracketed(*texts, confidence=confidence)
