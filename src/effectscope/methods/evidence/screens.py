"""Curves and products of covariates, as candidates.

Each function screens one kind for those that seem to explain the targets.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import batched, combinations_with_replacement, groupby, pairwise
from typing import NamedTuple

import numpy as np

from effectscope.methods.evidence.candidates import (
    SCREENED_FRACTION,
    Candidate,
    Targets,
)
from effectscope.methods.evidence.covariates import (
    BIN_COUNT,
    CURVE_SLICES,
    CURVE_WIDTH,
    MAX_FACTOR,
    ColumnSource,
    Covariates,
)
from effectscope.methods.evidence.projection import (
    Matrix,
    scale_rows,
    split_rows,
    to_dense,
)
from effectscope.support.typing import Array

_TOP_FACTOR_COUNT = 6  # factors that are tried in triples, and by level
_LEVELS_PER_CANDIDATE = 16


class _LevelBlock(NamedTuple):
    """Columns of indicators, and the covariates whose levels they mark."""

    columns: tuple[int, ...]
    owners: frozenset[int]


def screen_curves(
    covariates: Covariates, excluded: Collection[int], targets: Targets
) -> Iterator[Candidate]:
    """Yield smooth functions of one number."""
    curves = {
        key: curve for key, curve in covariates.curves.items() if key not in excluded
    }
    if not curves:
        return
    by_target = np.ascontiguousarray(targets.values.T)
    scores = np.empty((len(by_target), len(curves), CURVE_WIDTH))
    for position, curve in enumerate(curves.values()):
        bins = curve.bins.astype(np.intp)
        sums = [np.bincount(bins, values, BIN_COUNT) for values in by_target]
        scores[:, position] = sums @ curve.table
    gains = targets.compute_gains(scores, 1.0)
    rival_count = len(curves) * len(CURVE_SLICES)
    for columns in CURVE_SLICES:
        width = columns.stop - columns.start
        block_gains = gains[..., columns].sum(axis=-1)
        priorities = targets.prioritize(block_gains, width, rival_count)
        for index, priority in zip(curves, priorities, strict=True):
            if priority > SCREENED_FRACTION:
                make_columns = partial(curves[index].evaluate, columns)
                source = ColumnSource(frozenset([index]))
                yield Candidate(
                    ("curve", index, columns),
                    make_columns,
                    width,
                    source,
                    rival_count,
                    priority,
                )


def screen_products(
    covariates: Covariates, excluded: Collection[int], targets: Targets
) -> Iterator[Candidate]:
    """Yield products of two numbers or frequent levels."""
    factors = covariates.factors
    scores = np.zeros((targets.values.shape[1], factors.shape[1], factors.shape[1]))
    for rows in split_rows(*factors.shape):
        chunk = factors[rows].astype(np.float32).clip(-MAX_FACTOR, MAX_FACTOR)
        for index, values in enumerate(targets.values[rows].T.astype(np.float32)):
            scores[index] += chunk.T @ (chunk * values[:, None])
    gains = targets.compute_gains(scores, covariates.product_norms)

    sources = covariates.factor_sources
    is_allowed = _make_allowed_mask(sources, excluded)
    # Each factor is a block, and so are all those of one category.
    owner_starts = [0] + [
        index
        for index in range(1, len(sources))
        if sources[index].indices != sources[index - 1].indices
    ]
    for starts in dict.fromkeys([tuple(range(len(sources))), tuple(owner_starts)]):
        blocks = [slice(*limits) for limits in pairwise([*starts, len(sources)])]
        sizes = np.diff([*starts, len(sources)]) * is_allowed[list(starts)]
        are_singles = len(starts) == len(sources)
        widths = np.triu(np.outer(sizes, sizes), 0 if are_singles else 1)
        widths *= are_singles | (widths > 1)
        pairs = np.argwhere(widths)
        widths = widths[*pairs.T]
        sums = np.add.reduceat(np.add.reduceat(gains, starts, axis=1), starts, axis=2)
        priorities = targets.prioritize(sums[:, *pairs.T], widths, len(pairs))
        for index in np.flatnonzero(priorities > SCREENED_FRACTION).tolist():
            first, second = (blocks[block] for block in pairs[index])
            owners = sources[first.start].indices | sources[second.start].indices
            yield Candidate(
                ("product", first, second),
                partial(_multiply_factors, factors[:, first], factors[:, second]),
                int(widths[index]),
                ColumnSource(owners),
                len(pairs),
                priorities[index],
            )


def screen_triples_and_slopes(
    covariates: Covariates, excluded: Collection[int], targets: Targets
) -> Iterator[Candidate]:
    """Yield further interactions of the factors on which the targets' size depends.

    An interaction need show in no single factor or pair, but it does in their squares.
    """
    factors = covariates.factors
    sizes = np.sum(targets.values**2, axis=1)
    sizes -= sizes.mean()
    covariances = np.zeros(factors.shape[1])
    for rows in split_rows(*factors.shape):
        covariances += sizes[rows] @ np.minimum(np.abs(factors[rows]), MAX_FACTOR)
    allowed = np.flatnonzero(_make_allowed_mask(covariates.factor_sources, excluded))
    top_factors = np.sort(
        allowed[np.argsort(-covariances[allowed])[:_TOP_FACTOR_COUNT]]
    )
    if len(top_factors):
        yield from _screen_triples(covariates, top_factors, len(allowed), targets)
        blocks = _group_levels(covariates.indicator_sources, excluded)
        yield from _screen_slopes(
            covariates.indicators, blocks, covariates, top_factors, targets
        )


def _screen_triples(
    covariates: Covariates, factor_indices: Array, factor_count: int, targets: Targets
) -> Iterator[Candidate]:
    """Yield products of three of the factors, which were chosen among so many."""
    factors = covariates.factors
    triples = np.array(list(combinations_with_replacement(factor_indices, 3)))
    indices = factor_indices.searchsorted(triples)
    scores = np.zeros((len(triples), targets.values.shape[1]))
    norms = np.zeros(len(triples))
    for rows in split_rows(len(factors), 4 * len(triples)):
        chunk = (
            factors[rows, factor_indices]
            .T.astype(np.float32)
            .clip(-MAX_FACTOR, MAX_FACTOR)
        )
        products = chunk[indices[:, 0]] * chunk[indices[:, 1]] * chunk[indices[:, 2]]
        scores += products @ targets.values[rows].astype(np.float32)
        norms += np.einsum("ij,ij->i", products, products)
    rival_count = factor_count**3 / 6 + len(triples)
    priorities = targets.prioritize(
        targets.compute_gains(scores.T, norms), 1, rival_count
    )
    for index in np.flatnonzero(priorities > SCREENED_FRACTION):
        triple = triples[index].tolist()
        owners = (covariates.factor_sources[factor].indices for factor in triple)
        yield Candidate(
            ("triple", *triple),
            partial(
                _multiply_factors, *(factors[:, factor, None] for factor in triple)
            ),
            1,
            ColumnSource(frozenset[int]().union(*owners)),
            rival_count,
            priorities[index],
        )


def _multiply_factors(*blocks: Array) -> Array:
    """Return the products of one column from each block."""
    products, *others = (block.T.clip(-MAX_FACTOR, MAX_FACTOR) for block in blocks)
    for factors in others:
        products = (products[:, None] * factors).reshape(-1, factors.shape[1])
    return products.T


def screen_subgroup_slopes(
    members: Matrix, covariates: Covariates, excluded: Collection[int], targets: Targets
) -> Iterator[Candidate]:
    """Yield any factor, separately for each column of `members`."""
    allowed = np.flatnonzero(_make_allowed_mask(covariates.factor_sources, excluded))
    blocks = [_LevelBlock(tuple(range(members.shape[1])), frozenset())]
    return _screen_slopes(members, blocks, covariates, allowed, targets)


def _group_levels(
    sources: Sequence[ColumnSource], excluded: Collection[int]
) -> list[_LevelBlock]:
    allowed = np.flatnonzero(_make_allowed_mask(sources, excluded)).tolist()
    return [
        _LevelBlock(columns, owners)
        for owners, levels in groupby(allowed, lambda level: sources[level].indices)
        for columns in batched(levels, _LEVELS_PER_CANDIDATE, strict=False)
    ]


def _screen_slopes(
    indicators: Matrix,
    blocks: Sequence[_LevelBlock],
    covariates: Covariates,
    factor_indices: Array,
    targets: Targets,
) -> Iterator[Candidate]:
    """Yield one of the chosen factors, separately for each level in a block."""
    if not blocks:
        return
    factors = covariates.factors[:, factor_indices].clip(-MAX_FACTOR, MAX_FACTOR)
    transposed = indicators.T
    products = [scale_rows(factors, values) for values in targets.values.T]
    scores = np.stack([transposed @ columns for columns in products])
    # Robust variances, so that a few outlying rows of a rare level propose nothing.
    variances = np.stack([transposed @ columns**2 for columns in products])
    norms = np.maximum(variances / targets.mean_weight, transposed @ factors**2)
    gains = targets.compute_gains(scores, norms)
    widths = np.array([len(block.columns) for block in blocks])
    columns = np.concatenate([block.columns for block in blocks])
    sums = np.add.reduceat(gains[:, columns], widths.cumsum() - widths, axis=1)
    rival_count = len(blocks) * len(factor_indices)
    priorities = targets.prioritize(sums, widths[:, None], rival_count)
    for index, column in np.argwhere(priorities > SCREENED_FRACTION):
        (levels, owners), factor = blocks[index], factor_indices[column]
        yield Candidate(
            ("slopes", blocks[index], factor),
            partial(_multiply_levels, indicators, levels, factors[:, column]),
            len(levels),
            ColumnSource(owners | covariates.factor_sources[factor].indices),
            rival_count,
            priorities[index, column],
        )


def _multiply_levels(indicators: Matrix, levels: Sequence[int], factor: Array) -> Array:
    return scale_rows(to_dense(indicators[:, levels]), factor)


def _make_allowed_mask(
    sources: Sequence[ColumnSource], excluded: Collection[int]
) -> Array:
    """Whether each column is a function of covariates, none of them excluded."""
    return np.array(
        [bool(indices) and indices.isdisjoint(excluded) for indices, _ in sources]
    )
