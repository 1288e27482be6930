"""Pickles of every stored format open whole, and new ones hold only plain values."""

import copy
import dataclasses
import io
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import effectscope as es
from effectscope.results import Result, Sampling, stored
from tests.stored.make import leaves, table

if int(pd.__version__.split(".")[0]) < 3:
    pytest.skip("pandas 2 cannot read frames of pandas 3", allow_module_level=True)

FOLDER = Path(__file__).with_name("version_1")
NAMES = sorted(path.stem for path in FOLDER.glob("*.pickle"))
EXPECTED = pickle.loads((FOLDER / "expected.plain").read_bytes())
# Release 0.1.0 left the rows with missing values out of the mean that these cross.
ABOUT_THEIR_MEAN = ("compare", "ice", "marginal", "pdp", "pdp_classes")


def having(view):
    return [name for name in NAMES if view in EXPECTED[name]]


def opened(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def pickled_again(result):
    return pickle.loads(pickle.dumps(result))


def through_joblib(result):
    file = io.BytesIO()
    joblib.dump(result, file)
    file.seek(0)
    return joblib.load(file)


def same(first, second):
    if type(first) is not type(second):
        return False
    if isinstance(first, pd.DataFrame):
        return first.equals(second)
    if isinstance(first, np.ndarray):
        alike = first.shape == second.shape and first.dtype == second.dtype
        return alike and pd.Series(first.ravel()).equals(pd.Series(second.ravel()))
    return first == second or (first != first and second != second)


def with_classes_flag(value):
    """The record's fields, with `output_kind` also as the flag that it replaced."""
    if dataclasses.is_dataclass(value):
        value = dict(vars(value))
        if "output_kind" in value:
            value["classes"] = value["output_kind"] == "class"
        value = list(value.values())
    if isinstance(value, dict):
        return {key: with_classes_flag(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [with_classes_flag(part) for part in value]
    return value


class PlainOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if (module, name) == ("effectscope.results.stored", "restore"):
            return dict
        library = module.partition(".")[0]
        assert library in ("builtins", "numpy", "pandas", "pyarrow"), (module, name)
        return super().find_class(module, name)


def plain(result):
    return PlainOnly(io.BytesIO(pickle.dumps(result))).load()


def test_there_is_a_pickle_for_everything_expected():
    assert sorted(EXPECTED) == NAMES
    assert len(NAMES) == 22


@pytest.mark.parametrize("name", NAMES)
def test_every_stored_value_survives(name):
    held = leaves(with_classes_flag(pickled_again(opened(name))))
    for value in EXPECTED[name]["leaves"]:
        places = [place for place, own in enumerate(held) if same(own, value)]
        assert places, value
        del held[places[0]]


def without_missing_points(result):
    if isinstance(result, es.Comparison):
        series = {name: without_missing_points(own) for name, own in result.items()}
        return dataclasses.replace(result, series=series)
    curves = [dataclasses.replace(curve, when_missing=None) for curve in result.curves]
    return dataclasses.replace(result, panels=tuple(curves))


@pytest.mark.parametrize("name", having("to_frame"))
def test_frames_are_the_stored_ones(name):
    frame = opened(name).to_frame()
    if "lower" in frame:  # a frame with limits now says what kind they are
        assert set(frame.pop("band")) <= {"this model", "refits"}
    pd.testing.assert_frame_equal(frame, EXPECTED[name]["to_frame"])


@pytest.mark.parametrize("name", having("thresholds"))
def test_thresholds_are_the_stored_ones(name):
    result = opened(name)
    if name in ABOUT_THEIR_MEAN:
        result = without_missing_points(result)
    found = result.thresholds().drop(columns="caution", errors="ignore")  # it is newer
    pd.testing.assert_frame_equal(found, EXPECTED[name]["thresholds"])


@pytest.mark.parametrize("name", ["pdp", "ice", "marginal"])
def test_an_old_curves_threshold_is_at_its_mean_over_all_the_rows(name):
    result = opened(name)
    curve = result["dose"]
    mean = np.average(
        np.append(curve.effect, curve.missing),
        weights=np.append(curve.counts, curve.when_missing.count),
    )
    threshold = result.thresholds().query("feature == 'dose'").threshold.item()
    assert np.interp(threshold, curve.x, curve.effect) == pytest.approx(mean)


@pytest.mark.parametrize("name", NAMES)
def test_an_old_result_prints_and_plots(name):
    result = opened(name)
    assert type(result).__name__ in repr(result)
    if isinstance(result, Result):
        assert result.plot().axes


@pytest.mark.parametrize("name", ["curve", "shap"])
def test_an_old_result_opens_in_a_process_that_has_imported_nothing(name):
    program = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')))"
    command = [sys.executable, "-c", program, str(FOLDER / f"{name}.pickle")]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ran.stdout.strip() == repr(opened(name))


def test_old_shap_values_give_curves_with_their_weights_and_seed():
    values = opened("shap")
    assert (values.seed, values.n_jobs, values.training_rows) == (3, 1, 160)
    found = values.dependence("dose", bands=es.Bootstrap(5))
    X, _ = table()
    expected = es.dependence(
        values.values, X, "dose", bands=es.Bootstrap(5), weights=values.weights, seed=3
    )
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())


def test_old_results_gain_the_records_that_their_text_stood_for():
    classes = opened("pdp_classes").provenance
    assert (classes.output_kind, classes.unit_kind) == ("class", "probability")
    assert opened("ale").provenance.output_kind == "quantity"
    assert opened("ice").provenance.samples == (Sampling("The lines are", 5, 160),)


def test_old_results_claim_only_a_zero_that_is_certain():
    zeros = {
        "ale": "mean",
        "pdp": "start",
        "ice": "none",
        "dependence": "baseline",
        "dependence_centered": "mean",
        "marginal": None,
    }
    assert {name: opened(name).zero for name in zeros} == zeros
    assert {effects.zero for effects in opened("compare").values()} == {"mean"}


@pytest.mark.parametrize("name", NAMES)
def test_a_new_pickle_is_plain_and_names_one_function(name):
    assert plain(opened(name))["version"] == 2


@pytest.mark.parametrize(
    "trip", [pickled_again, through_joblib, copy.copy, copy.deepcopy]
)
def test_pickle_joblib_and_copy_keep_every_field(trip):
    for name in NAMES:
        result = opened(name)
        again = trip(result)
        assert type(again) is type(result)
        pairs = zip(leaves(again), leaves(result), strict=True)
        assert all(same(*pair) for pair in pairs), name


@pytest.mark.parametrize("trip", [lambda curve: curve, pickled_again])
def test_opened_arrays_are_read_only(trip):
    with pytest.raises(ValueError, match="read-only"):
        trip(opened("curve")).effect[0] = 0


def test_a_field_that_was_not_stored_takes_its_default():
    held = plain(opened("ale"))
    del held["fields"]["zero"]
    assert stored.restore(held).zero is None


def test_a_later_format_is_refused_with_the_fix():
    with pytest.raises(ValueError, match="Upgrade effectscope"):
        stored.restore(plain(opened("curve")) | {"version": 3})


def test_features_named_like_the_formats_own_keys_are_kept():
    X = pd.DataFrame({"kind": np.arange(9.0), "fields": np.arange(9.0) % 4})
    labels = {"kind": "curve", "fields": "mapping"}
    explainer = es.Explainer(LinearRegression().fit(X, X["kind"]), X, labels=labels)
    assert pickled_again(explainer.ale()).provenance.labels == labels


def test_every_kind_of_result_is_stored_as_plain_values():
    def with_subclasses(kind):
        yield kind
        for subclass in kind.__subclasses__():
            yield from with_subclasses(subclass)

    unstored = set(with_subclasses(Result)) - set(stored.RECORDS.values())
    assert {kind.__name__ for kind in unstored} == {"Result", "Ranking"}


def test_lazy_shap_values_stay_lazy_through_a_pickle():
    dd = pytest.importorskip("dask.dataframe")
    X = pd.DataFrame({"a": np.arange(40.0), "b": np.arange(40.0) % 7})
    model = LinearRegression().fit(X, X["a"] - X["b"])
    values = es.Explainer(model, dd.from_pandas(X, npartitions=2), n_jobs=1).shap()
    again = pickled_again(values)
    np.testing.assert_array_equal(again.values.compute(), values.values.compute())
    assert list(again.dependence("a")) == ["a"]


VERSION_2 = FOLDER.with_name("version_2")
ADDED_SINCE_2 = ("tests", "breakpoints", "_method")
EXPECTED_2 = pickle.loads((VERSION_2 / "expected.plain").read_bytes())


@pytest.mark.parametrize("name", EXPECTED_2)
def test_version_2_opens_whole(name):
    result = pickle.loads((VERSION_2 / f"{name}.pickle").read_bytes())
    expected = EXPECTED_2[name]
    values = zip(leaves(result, ADDED_SINCE_2), expected["leaves"], strict=True)
    assert all(same(*pair) for pair in values)
    for view in expected.keys() - {"leaves"}:
        pd.testing.assert_frame_equal(getattr(result, view)(), expected[view])
