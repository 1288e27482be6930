"""The file's rows as an `Explainer` takes them, and their split for fitting."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectscope.cli.classes import matching
from effectscope.cli.reading.roles import Roles
from effectscope.data import Data
from effectscope.results.base import listing
from effectscope.support.typing import Array, ArrayLike, UserTable

HELD_OUT_FRACTION = 0.2  # the customary fifth


def rows_of(frame: UserTable, roles: Roles) -> Data:
    """With a time, `y` is two columns: the times, and whether each is an event's."""
    beside = {
        "weights": roles.weights,
        "groups": roles.groups,
        "exposure": roles.exposure,
    }
    columns = {part: frame[name] for part, name in beside.items() if name}
    y = frame[roles.target]
    if roles.time:
        y = frame[[roles.time, roles.target]]
    return Data(frame[roles.inputs], y, **columns)


def event_flags(target: pd.Series, label: str | None) -> pd.Series:
    """Whether each row had the event. `label` is the target's value for one."""
    held = sorted(target.unique().tolist())
    values = listing(list(map(str, held)))
    if len(held) > 2:
        raise ValueError(
            "With --time, the target says whether each row had the event, but "
            f"{target.name!r} has {len(held):,} values: {values}."
        )
    if label is None:
        if not set(held) <= {0, 1}:
            raise ValueError(
                f"The target {target.name!r} holds {values}. "
                "Name the one that marks the event with --class."
            )
        return target == 1
    event = matching(label, held)
    if event not in held:
        raise ValueError(f"--class: {target.name!r} holds {values}, not {label!r}.")
    return target == event


def with_bounds(rows: Data) -> Data:
    """With times and events as the bounds that a boosted AFT model takes."""
    time, event = np.asarray(rows.y, dtype=float).T
    return replace(rows, y=np.column_stack([time, np.where(event, time, np.inf)]))


def held_out_rows(strata: ArrayLike, groups: ArrayLike | None, seed: int) -> Array:
    """A mask of a fifth of the rows of each stratum, or of a fifth of the groups.

    A group counts under the rarest stratum that it holds. A stratum of one or two rows
    or groups is not held out.
    """
    codes, _ = pd.factorize(np.asarray(strata))
    units = np.arange(len(codes))
    if groups is not None:
        units, _ = pd.factorize(np.asarray(groups))

    rarest_first = np.argsort(np.bincount(codes)[codes], kind="stable")
    distinct, firsts = np.unique(units[rarest_first], return_index=True)
    by_stratum = pd.Series(distinct).groupby(codes[rarest_first[firsts]])
    chosen = by_stratum.sample(frac=HELD_OUT_FRACTION, random_state=seed)
    return np.isin(units, chosen)
