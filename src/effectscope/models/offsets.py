"""Which models can take an exposure or an offset."""

from contextlib import suppress

from effectscope.data import Table
from effectscope.models.libraries import library_for
from effectscope.models.model import Model
from effectscope.models.refusal import Unreadable


def check_offsets(model: Model, table: Table) -> None:
    """Refuse an exposure or an offset that has no meaning for this model."""
    for member in model.members:
        check_offsets(member, table)
    estimator = model.last.estimator
    kind = type(estimator).__name__
    link = model.link
    if table.exposure is not None:
        if link is None or link.kind != "log" or model.classes is not None:
            raise ValueError(
                f"exposure is for a model of counts with a log link, which this {kind} "
                "is not known to be. If it predicts a rate per unit of exposure, pass "
                "link='log'. To weight the rows, use `weights`."
            )
        check = library_for(estimator).check_exposure
        if check is not None and table.offset is None:
            with suppress(Unreadable):  # `check_count_total` needs no internals
                check(estimator, table.exposure)

    if table.offset is None:
        return
    if link is None and model.response is not None and not model.identity:
        raise ValueError(
            f"offset is added to a model's margin, but this {kind} has no link. "
            "Pass link='logit' or link='log' to give it one."
        )
    if link is not None and link.joint:
        raise ValueError(
            f"This {kind} has a margin for each class, and one offset added to them "
            "all would change nothing. Leave out `offset`."
        )
