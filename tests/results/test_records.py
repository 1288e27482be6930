"""What results record about themselves, and the options that their figures name."""

import inspect

import numpy as np
import pandas as pd
import pytest

import effectscope as es
from effectscope import results
from effectscope.results import Provenance, Sampling

X = pd.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 7})
PLAIN = Provenance(scale="response", unit="prediction", outputs=("prediction",))
SAMPLE = Sampling("These are", rows=1000, out_of=25_000)


def explainer():
    return es.Explainer(lambda rows: rows["a"] * rows["b"], X, n_jobs=1)


def test_a_sample_is_recorded_once_and_gives_its_own_note():
    provenance = PLAIN.noting("First.", SAMPLE).noting(SAMPLE)
    note = "These are a seeded sample of 1,000 of the 25,000 rows."
    assert provenance.notes == ("First.", note)
    assert provenance.samples == (SAMPLE,)
    assert PLAIN.noting(*provenance.facts) == provenance


def test_dropping_samples_keeps_a_note_that_only_sounds_like_one():
    note = "The fit function takes a seeded sample."
    assert PLAIN.noting(SAMPLE, note).without_samples() == PLAIN.noting(note)


def test_an_overlay_keeps_each_entrys_sample_under_its_name():
    both = es.overlay({"few": explainer().ice(rows=5), "all": explainer().ice()})
    (sample,) = both.provenance.samples
    assert (sample.rows, sample.out_of) == (5, 30)
    assert both.notes == (sample.note,)
    assert sample.note.startswith("few: ")


def test_shap_values_give_the_explainers_own_curves():
    bands = es.Bootstrap(5)
    pd.testing.assert_frame_equal(
        explainer().shap().dependence(bands=bands).to_frame(),
        explainer().dependence(bands=bands).to_frame(),
    )


@pytest.mark.parametrize(
    "name",
    [
        "Attributions",
        "Comparison",
        "Effects",
        "Importance",
        "Interactions",
        "Regions",
        "Significance",
        "Surrogate",
    ],
)
def test_every_option_of_a_figure_is_named_and_documented(name):
    plot = getattr(results, name).plot
    options = inspect.signature(plot).parameters
    assert set(options) >= set(inspect.signature(results.Result.plot).parameters)
    for option in list(options.values())[1:]:
        assert option.kind is not option.VAR_KEYWORD
        assert option.name in plot.__doc__
