"""From a command's options to a model, its rows and an `Explainer`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from effectscope.cli import fitting
from effectscope.cli.classes import Label, check_order, class_labels, matching
from effectscope.cli.console import say
from effectscope.cli.levels import convert_levels, parse_numerals
from effectscope.cli.models import SavedModel, load_model
from effectscope.cli.options import Job, Task
from effectscope.cli.reading.dataset import Dataset, open_dataset
from effectscope.cli.reading.roles import Roles, chosen_features, identifies_rows
from effectscope.cli.reading.text import holds_name, split_names
from effectscope.cli.rows import event_flags, rows_of, with_bounds
from effectscope.data import Data
from effectscope.data.per_row import case_weights
from effectscope.execution.study import Study
from effectscope.explainer import Explainer
from effectscope.models import adapt
from effectscope.models.averaging import adapt_any, unpack_folds
from effectscope.models.columns import check_recorded_names, has_unknown_library
from effectscope.models.model import Model, Survival
from effectscope.report.fit import fit_of_study
from effectscope.results.base import listing
from effectscope.support.typing import Array, ArrayLike, FeatureKeys, Scale

_CHECKED_ROWS = 10_000  # enough to tell a wrong order of classes from chance
_FLATTERY = (
    "The fit and importance use these rows, "
    "which flatter the model if it was trained on them."
)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A model, and what the command is to explain of it.

    Attributes
    ----------
    label
        The class to explain, as the model knows it.
    notes
        What the command did to the data, for the report's opening.
    subject
        The target's name, where that says what is predicted.
    by
        What cuts the rows into subgroups: a feature's name, or another column.
    train, held_out
        The rows that the model was and was not fitted on, where that is known.
    """

    job: Job
    model: SavedModel
    roles: Roles
    features: FeatureKeys
    rows: Data
    label: Label
    notes: list[str]
    subject: str | None = None
    by: ArrayLike = None
    train: Data | None = None
    held_out: Data | None = None

    def explainer(self, rows: Data) -> Explainer:
        scale: Scale | None = None
        if self.job.scale:
            scale = self.job.scale.value
        inputs = self.roles.inputs
        return Explainer(
            self.model,
            rows.X,
            rows.y,
            weights=rows.weights,
            groups=rows.groups,
            exposure=rows.exposure,
            times=_times(self.job),
            outcome=self.job.outcome,
            output=self.label,
            scale=scale,
            categorical=[name for name in self.roles.categorical if name in inputs],
            train=self.train,
            seed=self.job.seed,
            n_jobs=self.job.jobs,
        )

    def study(self, rows: Data) -> Study:
        """Of the model's own predictions, whatever the options ask to be shown."""
        job = replace(self.job, scale=None, at=None)
        plain = replace(self, job=job, label=None, train=None)
        return plain.explainer(rows)._study()


@contextmanager
def problem_of(
    job: Job, every_row: bool = False, held_out: bool = False
) -> Iterator[Problem]:
    """Read the data, and load or fit the model.

    With `every_row`, a model that has been scored is fitted again to all the rows.
    `held_out` says that a saved model never saw the rows.
    """
    _check_options(job)
    if held_out and not job.model:
        raise ValueError(
            "--held-out describes a saved model's rows, so it needs --model."
        )
    model = None
    if job.model:
        model = load_model(job.model, job.trust_pickle)

    with open_dataset(job, partial(_roles, job, model)) as data:
        say(f"read {data.count:,} rows of {len(data.names):,} columns from {job.data}")
        for note in data.notes:
            say(note)
        _check_weights(data)
        if data.roles.time:
            data = _with_event_flags(data, job.label)
            job = replace(job, label=None, outcome=job.outcome or _event(job, data))
        if model is None:
            problem = _with_new_model(job, data, every_row)
        else:
            problem = _with_saved_model(job, data, model, held_out)
        yield replace(problem, subject=_subject(problem, data))


def _adapt(model: SavedModel) -> Model:
    return adapt_any(unpack_folds(model), adapt)


def _subject(problem: Problem, data: Dataset) -> str | None:
    """The "probability of status" would hide which of its classes is meant."""
    target = data.sample[data.roles.target]
    is_flag = problem.job.label is None and set(target.unique()) <= {0, 1}
    if is_flag or _adapt(problem.model).classes is None:
        return data.roles.target
    return None


def _check_options(job: Job) -> None:
    if job.classes and not job.model:
        raise ValueError(
            "--classes orders a saved model's classes, so it needs --model. "
            "Did you mean --class?"
        )
    if job.time and job.exposure:
        raise ValueError(
            "--time is for the time to an event, and --exposure for counts. Choose one."
        )
    if not job.time and (job.at or job.task == Task.survival):
        option = "--at" if job.at else "--task survival"
        raise ValueError(f"{option} needs --time, the column of follow-up times.")
    if job.time and job.task not in (None, Task.survival):
        raise ValueError(f"--time cannot go with --task {job.task}.")
    if job.exposure and job.task not in (None, Task.counts):
        raise ValueError(f"--exposure cannot go with --task {job.task}.")
    _times(job)


def _times(job: Job) -> list[float] | None:
    if not job.at:
        return None
    try:
        return [float(time) for time in split_names(job.at)]
    except ValueError:
        raise ValueError(
            f"--at takes numbers in the unit of --time, not {','.join(job.at)!r}."
        ) from None


def _event(job: Job, data: Dataset) -> str | None:
    """What to call an event that --class has picked."""
    if job.label is None:
        return None
    return f"{data.roles.target} = {job.label}"


def _with_event_flags(data: Dataset, label: str | None) -> Dataset:
    target = data.roles.target
    frame = data.sample.assign(**{target: event_flags(data.sample[target], label)})
    return replace(data, whole=frame, sample=frame)


def _subgroups(data: Dataset, roles: Roles) -> ArrayLike:
    if roles.by is None or roles.by in roles.inputs:
        return roles.by
    if not data.in_memory:
        raise ValueError(
            "With a folder or --scheduler, --by must be one of the model's features, "
            f"which {roles.by!r} is not."
        )
    column = data.sample[roles.by]
    if roles.by in (roles.groups, *roles.categorical):  # labels, even if numbers
        return column.astype("category")
    return column


def _add_note(notes: list[str], note: str) -> None:
    """Say it now, and keep it for the report."""
    say(note)
    notes.append(note)


def _check_weights(data: Dataset) -> None:
    name = data.roles.weights
    if name:
        rows = len(data.sample)
        case_weights(data.sample[name], None, rows, f"The weights in {name!r}")


def _roles(job: Job, model: SavedModel | None, names: list[str]) -> Roles:
    """If a saved model names its columns, the others are never parsed."""
    roles = Roles.of(job, names)
    if model is None:
        return roles
    expected = _adapt(model).expected
    if expected.names is None and expected.width != len(roles.inputs):
        return roles

    recorded = roles.inputs if expected.names is None else expected.names
    wanted = [expected.spelling(name) for name in recorded]
    offered = [*roles.inputs, *filter(None, [roles.groups, roles.exposure])]
    by_spelling = {expected.spelling(name): name for name in offered}
    lacking = [name for name in wanted if name not in by_spelling]
    if lacking and has_unknown_library(model):  # it may derive those columns itself
        return roles
    if lacking:
        raise ValueError(
            "The model needs columns that are not among the features: "
            f"{listing(lacking, most=10)}."
        )
    inputs = [by_spelling[name] for name in wanted]
    categories = [inputs[position] for position in expected.categories]
    return replace(roles, inputs=inputs, categorical=roles.categorical + categories)


def _useful_roles(job: Job, data: Dataset, notes: list[str]) -> Roles:
    """The roles, less the columns from which a model could learn nothing that lasts."""
    roles = data.roles
    sample = data.sample
    # A column that was asked for stays: years also count up.
    asked = [*roles.categorical, *split_names(job.features, roles.inputs)]
    doubted = [name for name in roles.inputs if not holds_name(asked, name)]
    identifiers = [name for name in doubted if identifies_rows(sample[name])]
    if identifiers:
        _add_note(notes, f"Left out as row identifiers: {', '.join(identifiers)}.")
    empty = [name for name in roles.inputs if sample[name].isna().all()]
    if empty:
        _add_note(notes, f"Left out as empty: {', '.join(empty)}.")

    left_out = {*identifiers, *empty}
    inputs = [name for name in roles.inputs if name not in left_out]
    if not inputs:
        raise ValueError(
            "No column is left to predict from. Check the file's separator and --drop."
        )
    texts = [name for name in inputs if sample[name].dtype.kind == "O"]
    if texts:
        say(f"read as categories: {listing(texts, most=12)}")
    return replace(roles, inputs=inputs)


def _with_new_model(job: Job, data: Dataset, every_row: bool) -> Problem:
    notes = list(data.notes)
    roles = _useful_roles(job, data, notes)
    features = chosen_features(job, data.names, roles.inputs)
    by = _subgroups(data, roles)

    sample = data.sample
    has_classes = job.label is not None or roles.target in roles.categorical
    task = fitting.task_for(sample[roles.target], job, has_classes)
    is_held_out, note = fitting.split(sample, roles, task, job.seed)
    _add_note(notes, f"{_plan(data, task, is_held_out)} {note}".strip())

    held_out = rows_of(sample[is_held_out], roles)
    problem = Problem(
        job=job,
        model=fitting.fitted(sample[~is_held_out], roles, task, job.seed),
        roles=roles,
        features=features,
        rows=rows_of(data.whole, roles),
        label=job.label,
        notes=notes,
        by=by,
        train=rows_of(sample[~is_held_out], roles),
        held_out=held_out,
    )
    fit = fit_of_study(problem.study(held_out), held_out=True)
    say(f"held-out {fit}")
    if fit.warning:
        say(f"warning: {fit.warning}")
    if not every_row:
        return problem

    say(f"fitting again to all {len(sample):,} rows")
    model = fitting.fitted(sample, roles, task, job.seed)
    return replace(problem, model=model, train=rows_of(sample, roles), held_out=None)


def _plan(data: Dataset, task: Task, is_held_out: Array) -> str:
    size = len(data.sample)
    held_out = is_held_out.sum()
    plan = (
        f"Boosted trees for {task}, fitted to {size - held_out:,} rows, "
        f"with {held_out:,} held out."
    )
    if data.roles.groups:
        groups = data.sample[data.roles.groups]
        plan += (
            f" Groups are kept whole, with {groups[is_held_out].nunique():,} of the "
            f"{groups.nunique():,} in {groups.name} held out."
        )
    if size < data.count:
        plan += (
            f" Both come from a seeded sample of {size:,} of the {data.count:,} rows."
        )
    return plan


def _with_saved_model(
    job: Job, data: Dataset, model: SavedModel, held_out: bool
) -> Problem:
    adapted = _adapt(model)
    notes = list(data.notes)
    roles = data.roles
    if adapted.expected.width not in (None, len(roles.inputs)):
        roles = _useful_roles(job, data, notes)
    features = chosen_features(job, data.names, roles.inputs)
    if data.in_memory:
        X = data.sample[roles.inputs]
        adapted = check_recorded_names(adapted, X, set_aside=[])
        X = convert_levels(adapted, X, [name for name in roles.labels if name in X])
        frame = data.sample.assign(**X)
        if roles.target in roles.categorical:  # most models number their classes
            frame[roles.target] = parse_numerals(frame[roles.target])
        data = replace(data, whole=frame, sample=frame)

    rows = rows_of(data.whole, roles)
    label: Label = job.label
    target = data.sample[roles.target]
    _check_survival(job, adapted.survival, target)
    if job.time and adapted.survival and adapted.survival.form == "bounds":
        rows = with_bounds(rows)
    labels = class_labels(target, adapted.classes, split_names(job.classes))
    if labels and labels != list(range(len(labels))):
        _add_note(notes, _numbering(job, labels))
        if data.in_memory:
            codes = _coded(rows.y, labels)
        else:
            whole = data.whole[roles.target]
            codes = whole.map_partitions(_coded, labels, meta=(roles.target, int))
        rows = replace(rows, y=codes)
        if job.label:
            label = _code_of(job.label, labels)
    if not held_out:
        _add_note(notes, _FLATTERY)

    problem = Problem(
        job=job,
        model=model,
        roles=roles,
        features=features,
        rows=rows,
        label=label,
        notes=notes,
        by=_subgroups(data, roles),
    )
    if held_out and not data.in_memory:
        raise ValueError(
            "--held-out needs DATA to be one file, read without --scheduler."
        )
    if held_out:
        problem = replace(problem, held_out=rows)
    if labels:
        size = min(len(data.sample), _CHECKED_ROWS)
        checked = data.sample.sample(size, random_state=job.seed)
        truth = _coded(checked[roles.target], labels).to_numpy()
        check_order(labels, truth, _class_scores(problem, checked[roles.inputs]))
    return problem


def _check_survival(job: Job, survival: Survival | None, target: pd.Series) -> None:
    if job.time and survival is None:
        raise ValueError(f"--time is for a survival model, which {job.model} is not.")
    if job.time or survival is None:
        return
    # Only times that are negative where censored fit in one column.
    if survival.form != "signed" or target.nunique() <= 2:
        raise ValueError(
            f"{job.model} is a survival model. Name the column of follow-up times "
            "with --time, and the one that says if the event came with --target."
        )


def _numbering(job: Job, labels: list[Label]) -> str:
    source = "as --classes gives them" if job.classes else "in sorted order"
    pairs = ", ".join(f"{code} is {label}" for code, label in enumerate(labels))
    return f"The model numbers its classes. They are taken {source}: {pairs}."


def _code_of(text: str, labels: list[Label]) -> int | str:
    """The number of the class that was typed. Other text is left to the Explainer."""
    label = matching(text, labels)
    return labels.index(label) if label in labels else text


def _coded(y: pd.Series, labels: list[Label]) -> pd.Series:
    codes = {label: code for code, label in enumerate(labels)}
    return y.astype(object).map(codes.get).astype(int)


def _class_scores(problem: Problem, X: pd.DataFrame) -> Array:
    """Rows by classes: higher where the model finds the class likelier."""
    scores = problem.study(Data(X)).predictions()
    if scores.shape[1] == 1:  # of two classes, only the second is given
        return np.hstack([-scores, scores])
    return scores
