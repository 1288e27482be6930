"""Run scikit-learn's own partial-dependence tests against the drop-ins.

    python conformance/sklearn_tests.py [pytest's options]

The tests are those of the installed scikit-learn. An error must be of the type that
they expect, but its words are our own. The run fails if any test fails that is not
listed below, or if a listed one passes. docs/migrating.md describes the differences.
"""

import os
import sys
import tempfile

import pytest

import effectscope

MODULES = [
    "sklearn.inspection.tests.test_partial_dependence",
    "sklearn.inspection._plot.tests.test_plot_partial_dependence",
]
DROP_INS = ["partial_dependence", "PartialDependenceDisplay"]

# Each difference, with a part of the name of each test that shows it.
DIFFERENCES = {
    "the values are always those of method='brute'": [
        "'recursion' method",
        "test_warning_recursion_non_constant_init",
        "test_partial_dependence_sample_weight_of_fitted_estimator",
        "test_partial_dependence_sample_weight_with_recursion",
        "test_hist_gbdt_sw_not_supported",
        "test_partial_dependence_recursion_categorical_target_feature",
    ],
    "classifiers of several targets are accepted": [
        "test_multiclass_multioutput[DecisionTree",
        "test_multiclass_multioutput[ExtraTree",
        "test_multiclass_multioutput[KNeighbors",
        "test_multiclass_multioutput[RandomForest",
    ],
    "integer columns are accepted": ["_with_integer_dtype"],
    "text with missing values is accepted": ["test_mixed_type_categorical"],
    "an empty categorical_features is accepted": ["_empty_categorical_features"],
    "a category keeps all its levels": ["test_grid_resolution_with_categorical"],
    "custom_values takes a name or a position": ["list-str-custom-values-incorrect"],
}


class DropIns:
    """A pytest plugin that puts our names in place of scikit-learn's."""

    def pytest_collection_modifyitems(self, items):
        for item in items:
            for name in DROP_INS:
                if hasattr(item.module, name):
                    setattr(item.module, name, getattr(effectscope, name))
            for reason, parts in DIFFERENCES.items():
                if any(part in item.name for part in parts):
                    item.add_marker(pytest.mark.xfail(reason=reason, strict=True))

    @pytest.fixture(autouse=True)
    def any_wording(self, monkeypatch):
        raises = pytest.raises
        monkeypatch.setattr(pytest, "raises", lambda kind, match=None: raises(kind))


def main(options):
    os.environ["MPLBACKEND"] = "Agg"
    with tempfile.TemporaryDirectory() as root:
        # Our own settings for pytest are not for these tests.
        apart = ["-c", os.devnull, "--rootdir", root, "-p", "no:cacheprovider"]
        return pytest.main(["-q", *apart, *options, "--pyargs", *MODULES], [DropIns()])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
