"""Picking the fastest engine that gives the model's own answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple, Self

from effectscope.data import Table
from effectscope.engines import offsets
from effectscope.engines.base import Engine
from effectscope.engines.checking import verify
from effectscope.engines.composing import compose, parts_for
from effectscope.engines.folds import OutOfFoldEngine
from effectscope.engines.lineage import Lineage
from effectscope.engines.linear import linear_engine
from effectscope.engines.own_shap import OwnShapEngine
from effectscope.engines.pipeline import PipelineEngine
from effectscope.engines.predict import PredictEngine
from effectscope.engines.steps import Steps
from effectscope.engines.sums import SumEngine
from effectscope.engines.tracing import trace
from effectscope.models import Link, Model, Outputs, Unreadable
from effectscope.models.averaging import checked_any
from effectscope.models.fingerprint import Fingerprint
from effectscope.models.inspection import holds_trees
from effectscope.models.parts import Member
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Scale


class Choice(NamedTuple):
    engine: Engine
    notes: tuple[str, ...] = ()  # why any faster engine could not be used
    matched: bool = False  # whether its check also showed the model to be unchanged


@dataclass(frozen=True)
class Engines:
    """One model's engines. The model is read once, for both scales.

    Attributes:
        model: The model.
        selection: Its outputs.
        fingerprints: For a model that the user holds, its own or each member's.
    """

    model: Model
    selection: Outputs
    fingerprints: tuple[Fingerprint, ...] = ()

    @classmethod
    def of(cls, model: Model, table: Table, output: object) -> Self:
        """The engines of a model, once it has been checked on a few of the rows."""
        models = model.members or (model,)
        fingerprints = tuple(Fingerprint.of(own, table) for own in models)
        return cls(*checked_any(model, fingerprints, output), fingerprints)

    def check_unchanged(self) -> None:
        """Raise a `ValueError` if the model has been fitted again."""
        models = self.model.members or (self.model,)
        for model, fingerprint in zip(models, self.fingerprints, strict=True):
            fingerprint.check(model)

    def choose_first(self, table: Table, scale: Scale) -> Choice:
        """As `check_unchanged` and `choose`, for a model that has not yet been read.

        If what is read now gives the fingerprint's answers, the model is not called.
        """
        try:
            choice = self.choose(table, scale)
        except Exception:
            self.check_unchanged()  # a changed model can fail in any way
            raise
        if not choice.matched:
            self.check_unchanged()
        return choice

    def choose(self, table: Table, scale: Scale) -> Choice:
        """The first shortcut that passes the check, or else the predict engine.

        Only `Unreadable` rules a shortcut out. Any other error surfaces.
        """
        if self.model.members:
            return self._mean_of_members(table, scale)
        if table.offset is not None:
            return self._with_offset(table, scale)
        return self._fastest(table, scale, verified=True)

    def _with_offset(self, table: Table, scale: Scale) -> Choice:
        plain = replace(table, offset=None)
        link = _link_for(self.model, scale)
        if link is None:
            inner = self.choose(plain, scale)
            engine = offsets.on_margins(inner.engine, self.selection)
        else:
            inner = self.choose(plain, offsets.inner_scale(link))
            engine = offsets.on_responses(inner.engine, link, self.selection)
        return inner._replace(engine=engine)

    def _fastest(self, table: Table, scale: Scale, verified: bool) -> Choice:
        reasons: dict[str, str] = {}  # each is said once, for the first that it stops
        for shortcut in _SHORTCUTS:
            try:
                final = shortcut.build(self, table, scale)
                if final is None:
                    continue
                engine = self._after_steps(final.engine, table)
                matched = verified and self._verify(engine, table, scale)
            except Unreadable as refusal:
                if self.model.has_formula:  # to call one is no cause for a note
                    continue
                reasons.setdefault(str(refusal), shortcut.note.format(why=refusal))
            else:
                notes = (*reasons.values(), *final.notes, *engine.notes)
                return Choice(engine, notes, matched)
        engine = PredictEngine(self.model, self.selection, scale)
        return Choice(engine, tuple(reasons.values()))

    def _verify(self, engine: Engine, table: Table, scale: Scale) -> bool:
        """Check an engine. Says whether that also shows the model to be unchanged."""
        model = self.model
        linked = scale == "link" and model.margin is not None
        for known in self.fingerprints:
            if known.serves(table, linked):
                verify(engine, model, self.selection, known)
                # A wrapper's members were taken with it, and a new fit replaces them.
                return model.read_parts is None
        new = Fingerprint.awkward(model, table, invent_gaps=True, linked=linked)
        verify(engine, model, self.selection, new)
        return False

    def _mean_of_members(self, table: Table, scale: Scale) -> Choice:
        """Each is chosen and checked alone. Rows with folds go only to their own."""
        choices = [member.choose(table, scale) for member in self._members]
        engines = tuple(choice.engine for choice in choices)
        notes = dict.fromkeys(note for choice in choices for note in choice.notes)
        matched = all(choice.matched for choice in choices)
        if table.folds is None:
            return Choice(SumEngine.mean(engines), tuple(notes), matched)
        return Choice(OutOfFoldEngine(engines), tuple(notes), matched)

    @cached_property
    def _members(self) -> list[Engines]:
        return [
            Engines(model, self.selection, self.fingerprints[place : place + 1])
            for place, model in enumerate(self.model.members)
        ]

    def _inner(self, model: Model, selection: Outputs) -> Engines:
        """The engines of a model inside this one. They are kept, to read it once."""
        for known in self._known_inner:
            if known.model is model and known.selection == selection:
                return known
        self._known_inner.append(Engines(model, selection))
        return self._known_inner[-1]

    @cached_property
    def _known_inner(self) -> list[Engines]:
        return []

    def check(self, table: Table, scale: Scale) -> None:
        """Let the model refuse new rows as it would itself, as for an unknown level."""
        linked = scale == "link"
        Fingerprint.awkward(self.model, table, invent_gaps=False, linked=linked)

    @cached_property
    def _ensemble(self) -> Ensemble | None:
        """The trees of the model after any steps, if it is made of trees."""
        read_trees = self.model.read_trees
        if read_trees is None:
            return None
        return read_trees()

    def _after_steps(self, final: Engine, table: Table) -> Engine:
        """The whole model's engine, from that of the model after any steps."""
        if not self.model.steps:
            return final
        steps = Steps(self.model)
        if table not in self._lineages:
            try:
                self._lineages[table] = trace(steps, table)
            except Unreadable as refusal:
                self._lineages[table] = str(refusal)
        lineage = self._lineages[table]
        if isinstance(lineage, str):
            raise Unreadable(lineage)
        return PipelineEngine(final, steps, lineage)

    @cached_property
    def _lineages(self) -> dict[Table, Lineage | str]:
        """Or why there is none. One serves both scales and every shortcut."""
        return {}


def _from_trees(engines: Engines, table: Table, scale: Scale) -> Choice | None:
    if engines._ensemble is None:
        last = engines.model.last
        if not engines.model.read_parts and holds_trees(last.estimator):
            kind = type(last.estimator).__name__
            raise Unreadable(f"it has no reader for the trees of this {kind}")
        return None
    from effectscope.engines.trees.engine import tree_engine  # numba is slow to import

    link = _link_for(engines.model, scale)
    return Choice(tree_engine(engines._ensemble, link, engines.selection))


def _from_parts(engines: Engines, table: Table, scale: Scale) -> Choice | None:
    """A wrapper, from the fastest engine of each model inside it.

    Those are not checked one by one: the whole is, against the wrapper's predictions.
    """
    model = engines.model
    if model.read_parts is None:
        return None
    reasons: list[str] = []
    called: list[str] = []

    @cache
    def handed_on() -> Table:
        return Steps(model).transform(table) if model.steps else table

    def engine_of(member: Member) -> Engine:
        names = tuple(range(member.layout.size))
        selection = Outputs(names, member.chosen, member.layout.binary)
        inner = engines._inner(member.model, selection)
        # Only the tracing of a Pipeline looks at the rows.
        needs_rows = member.model.steps or member.model.read_parts
        rows = handed_on() if needs_rows else table
        choice = inner._fastest(rows, member.scale, verified=False)

        kind = type(member.model.last.estimator).__name__
        reasons.extend(f"For the {kind} inside: {note}" for note in choice.notes)
        if choice.engine.calls_model and not choice.notes:
            called.append(f"The {kind} inside has no trees, so it is called.")
        return choice.engine

    engine = compose(parts_for(model.last, engines.selection, scale), engine_of)
    if engine.calls_model and not engine.tree_nodes and not reasons:
        raise Unreadable("none of its models is made of trees")
    return Choice(engine, tuple(dict.fromkeys([*reasons, *called])))


def _from_slopes(engines: Engines, table: Table, scale: Scale) -> Choice | None:
    read_slopes = engines.model.read_slopes
    if read_slopes is None:
        return None
    final = engines.model.last
    if scale == "response" and final.margin and not final.link:
        raise Unreadable("its link is not known")
    link = _link_for(final, scale)
    return Choice(linear_engine(final, read_slopes(), link, engines.selection))


def _from_own_shap(engines: Engines, table: Table, scale: Scale) -> Choice | None:
    final = engines.model.last
    is_margin = scale == "link" or final.identity
    if engines.model.own_shap is None or not is_margin:
        return None
    return Choice(OwnShapEngine(final, engines.selection, scale))


def _from_final_model(engines: Engines, table: Table, scale: Scale) -> Choice | None:
    """Call the final model alone, which spares a Pipeline's steps."""
    if not engines.model.steps:
        return None
    return Choice(PredictEngine(engines.model.last, engines.selection, scale))


def _link_for(model: Model, scale: Scale) -> Link | None:
    """The link that lies between a model's margins and this scale, if any."""
    return model.link if scale == "response" else None


class _Shortcut(NamedTuple):
    """A way to do less work than the predict engine.

    Attributes:
        build: Gives the engine of the model after any steps, or `None` for a model of
            another kind.
        note: What the result says if the shortcut is refused.
    """

    build: Callable[[Engines, Table, Scale], Choice | None]
    note: str


_NOT_TREES = "The predict engine ran, as the tree engine cannot read this model: {why}."

_WHOLE = "The Pipeline's steps ran on every changed row, as {why}."

# Fastest first.
_SHORTCUTS = (
    _Shortcut(_from_trees, _NOT_TREES),
    _Shortcut(_from_parts, _NOT_TREES),
    _Shortcut(
        _from_slopes,
        "The predict engine ran without this linear model's coefficients: {why}.",
    ),
    _Shortcut(_from_own_shap, _WHOLE),
    _Shortcut(_from_final_model, _WHOLE),
)
