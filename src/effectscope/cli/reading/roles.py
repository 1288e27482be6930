"""Which column plays which part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import pandas as pd

from effectscope.cli.options import Job
from effectscope.cli.reading.text import folded, split_names
from effectscope.data.names import suggestion

# The options that name one column each.
_PARTS = ("target", "weights", "groups", "exposure", "time", "by")

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|index|no|nr|number)$)"  # patient_id, Case No
    r"|(?i:^id[\W_]|^unnamed: )"  # id_patient, or an index that pandas wrote
    r"|[a-z]I[dD]$"  # patientId
)
_FEWEST_TO_JUDGE = 10  # fewer values may all differ by chance
_DISTINCT_SHARE = 0.9  # names and addresses do repeat now and then


@dataclass(frozen=True)
class Roles:
    """The columns' names, by their part. `inputs` are those that a model may use."""

    target: str
    inputs: list[str]
    categorical: list[str]
    excel_dates: list[str]
    weights: str | None = None
    groups: str | None = None
    exposure: str | None = None
    time: str | None = None
    by: str | None = None

    @classmethod
    def of(cls, job: Job, names: Sequence[str]) -> Self:
        parts: dict[str, str] = {}
        for part in _PARTS:
            given = getattr(job, part)
            if given is not None:
                parts[part] = _column(given, names, f"--{part}")
        _check_distinct(parts)

        dropped = _columns(job.drop, names, "--drop")
        if parts["target"] in dropped:
            raise ValueError(
                f"{parts['target']!r} is the target, so it cannot also be dropped."
            )
        set_aside = [name for part, name in parts.items() if part != "by"]
        return cls(
            inputs=[name for name in names if name not in (*set_aside, *dropped)],
            categorical=_columns(job.categorical, names, "--categorical"),
            excel_dates=_columns(job.excel_dates, names, "--excel-dates"),
            **parts,
        )

    @property
    def required(self) -> list[str]:
        """The columns without which a row cannot be used."""
        parts = [getattr(self, part) for part in _PARTS if part != "by"]
        return list(filter(None, parts))

    @property
    def labels(self) -> list[str]:
        """The columns that are read as text, whatever they hold."""
        return [*self.categorical, *filter(None, [self.groups])]

    @property
    def used(self) -> list[str]:
        parts = [getattr(self, part) for part in _PARTS]
        return list(dict.fromkeys([*self.inputs, *filter(None, parts)]))


def _check_distinct(parts: dict[str, str]) -> None:
    """Subgroups may be cut by the groups, weights or exposure. No other part shares."""
    for (part, name), (other, same) in combinations(parts.items(), 2):
        may_share = other == "by" and part not in ("target", "time")
        if name == same and not may_share:
            raise ValueError(f"{name!r} cannot be both --{part} and --{other}.")


def chosen_features(
    job: Job, names: Sequence[str], inputs: Sequence[str]
) -> list[str | tuple[str, ...]] | None:
    """What --features names, with a tuple for each `a:b`. None stands for all."""
    chosen: list[str | tuple[str, ...]] = []
    for entry in split_names(job.features, names):
        if entry in names or ":" not in entry:
            chosen.append(_feature(entry, names, inputs))
        else:
            parts = entry.split(":")
            chosen.append(tuple(_feature(part, names, inputs) for part in parts))
    return chosen or None


def identifies_rows(column: pd.Series) -> bool:
    """Whether the column only tells rows apart.

    That is a counter, a unique number named like an ID, or text that hardly repeats.
    """
    present = column.dropna()
    if len(present) < _FEWEST_TO_JUDGE:
        return False
    if column.dtype.kind == "O":
        return present.nunique() > _DISTINCT_SHARE * len(present)
    if column.dtype.kind not in "iu" or not present.is_unique:
        return False
    counts_up = present.is_monotonic_increasing and present.diff().median() == 1
    return counts_up or bool(_ID_NAME.search(str(column.name)))


def _feature(given: str, names: Sequence[str], inputs: Sequence[str]) -> str:
    name = _column(given, names, "--features")
    if name not in inputs:
        raise ValueError(
            f"--features names {name!r}, which is not one of the model's features."
        )
    return name


def _columns(given: list[str] | None, names: Sequence[str], option: str) -> list[str]:
    return [_column(name, names, option) for name in split_names(given, names)]


def _column(name: str, names: Sequence[str], option: str) -> str:
    """The column of this name, or else the only one that differs in case alone."""
    if name in names:
        return name
    alike = [known for known in names if folded(known) == folded(name)]
    if len(alike) != 1:
        raise ValueError(
            f"{option}: there is no column {name!r}. {suggestion(name, names)}"
        )
    return alike[0]
