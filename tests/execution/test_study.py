import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import effectscope as es
from effectscope.execution.refits import fit_on_subsample
from tests.known import normal_table

X = normal_table(200)


def block_sizes(study, **options):
    return list(study.map(lambda engine, block: len(block), **options))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_slow_work_is_cut_alike_for_any_number_of_threads(n_jobs):
    model = LogisticRegression().fit(X, X["a"] > 0)
    study = es.Explainer(model, X, n_jobs=n_jobs)._study()
    assert block_sizes(study, rows=150) == [150, 50]
    assert block_sizes(study, rows=150, slow=True) == [50] * 4


def test_wide_work_gets_blocks_that_fit_in_memory():
    study = es.Explainer(lambda rows: rows["a"], X)._study()
    assert block_sizes(study, width=2**16) == [128, 72]


@pytest.mark.parametrize("seed", range(5))
def test_a_refit_takes_whole_groups_even_to_keep_a_rare_class(seed):
    groups = np.arange(200) % 40
    table = X.assign(group=groups + 0.5)
    y = np.arange(200) % 2
    y[7] = 2
    fitted_on = []

    def fit(rows, y, weights):
        fitted_on.append(rows["group"].value_counts())
        assert set(y) == {0, 1, 2}
        return LogisticRegression(max_iter=1000).fit(rows, y)

    explainer = es.Explainer(
        fit(table, y, None), table, groups=groups, train=(table, y), fit=fit
    )
    study = explainer._study()
    fit_on_subsample(study, 0.5, np.random.default_rng(seed))
    assert len(fitted_on[-1]) in (20, 21)
    assert (fitted_on[-1] == 5).all()
