"""A feature's units change no effect, however large or small they are."""

import numpy as np
import pytest

import effectscope as es
from effectscope.support import wording
from tests.known import close, normal_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

STEPS = np.random.default_rng(0).permutation(128)
UNITS = {
    "nanoseconds": (1.7e18, 2.0**40, "int64"),
    "all of int64": (-(2.0**63), 2.0**57, "int64"),
    "hashes": (1e19, 2.0**50, "uint64"),
    "huge": (0, 2.0**660, float),
    "tiny": (0, 2.0**-660, float),
}


def explainer(start=0, step=1, dtype=float):
    X = normal_table(128, "b").assign(a=(start + step * STEPS).astype(dtype))

    def model(T):
        steps = (T.a.astype(float) - start) / step
        return steps / 32 + T.b * (steps > 63.5)

    return es.Explainer(model, X)


@pytest.mark.parametrize("units", UNITS.values(), ids=UNITS)
def test_units_change_no_answer(units):
    start, step, _ = units
    plain, extreme = explainer(), explainer(*units)
    close(extreme.lime(0).to_frame().weight, plain.lime(0).to_frame().weight)
    close(extreme.ale("b")["b"].effect, plain.ale("b")["b"].effect)

    for method in (extreme.ale, extreme.marginal):
        curve = method("a")["a"]
        assert (np.diff(curve.x.astype(float)) > 0).all()
    pdp = extreme.pdp("a")["a"]
    steps = (pdp.x.astype(float) - start) / step
    close(pdp.effect, plain.pdp("a", grid={"a": steps})["a"].effect)

    below, above = extreme.regions("b").rules
    cut = float(below.removeprefix("a ≤ "))
    assert abs((cut - start) / step - 63) < 1
    assert above == below.replace("≤", ">")

    found, expected = (
        ex.dependence("a").thresholds().threshold for ex in (extreme, plain)
    )
    close((found - start) / step, expected, 1e-3)


@pytest.mark.parametrize("unit", [2.0**660, 2.0**-660])
def test_smoothing_of_many_distinct_values_is_the_same_in_any_unit(unit):
    X = normal_table(2500, "a")
    plain = es.Explainer(lambda T: np.exp(T.a), X).dependence("a")
    extreme = es.Explainer(lambda T: np.exp(T.a / unit), X * unit).dependence("a")
    close(extreme["a"].effect, plain["a"].effect)


@pytest.mark.parametrize("name", ["nanoseconds", "all of int64"])
def test_a_report_takes_huge_numbers(name, tmp_path):
    page = explainer(*UNITS[name]).report(tmp_path / "a.html", top=1).read_text("utf-8")
    assert "e+1" in page


@pytest.mark.parametrize(
    ("value", "span", "shown"),
    [
        (1.7005361e18, 2e14, "1.700536e+18"),
        (1.700000000005361e18, 2e6, "1.70000000000536e+18"),
        (1 + 5.36e-10, 2e-10, "1.000000000536"),
        (5.3611e-201, 2e-201, "5.361e−201"),
        (0.0, 1e20, "0"),
    ],
)
def test_a_label_has_the_digits_that_place_it_on_its_axis(value, span, shown):
    assert wording.fixed([value], span) == [shown]
