import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import effectscope as es
from tests.known import close, normal_table

X = normal_table(120).assign(
    c=["=1+1", "<b>", "-5", None] * 30,
    day=pd.date_range("2020", periods=120),
    n=range(120),
)
CALLS = {
    "ale": lambda ex: ex.ale([*ex.features, (0, 2), (1, 0)], bands=es.Bootstrap(5)),
    "pdp": lambda ex: ex.pdp([*ex.features, (2, 0)]),
    "ice": lambda ex: ex.ice(rows=5),
    "marginal": lambda ex: ex.marginal(),
    "shap": lambda ex: ex.shap(),
    "dependence": lambda ex: ex.dependence(),
    "compare": lambda ex: ex.compare(),
    "importance": lambda ex: ex.importance(),
    "interactions": lambda ex: ex.interactions(rows=20),
    "regions": lambda ex: ex.regions(0),
    "lime": lambda ex: ex.lime(0),
}


def mixed():
    return es.Explainer(lambda T: T.a * (T.c == "<b>") + T.day.dt.month, X)


def three_classes():
    numbers = X[["a", "b", "n"]]
    return es.Explainer(
        RandomForestClassifier(3, random_state=0).fit(numbers, X.n % 3), numbers
    )


@pytest.mark.parametrize("explainer", [mixed, three_classes])
@pytest.mark.parametrize("method", CALLS)
def test_every_result_pickles_and_writes_every_format(explainer, method, tmp_path):
    result = CALLS[method](explainer())
    frame = result.to_frame()
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).to_frame(), frame)
    numbers = frame.select_dtypes("float").columns
    for ending, read in (
        ("csv", pd.read_csv),
        ("parquet", pd.read_parquet),
        ("json", pd.read_json),
    ):
        back = read(result.save(tmp_path / f"result.{ending}"))
        assert len(back) == len(frame)
        close(back.reindex(columns=numbers), frame[numbers], 1e-12)
    assert (
        result.save(tmp_path / "result.png", dpi=30).read_bytes().startswith(b"\x89PNG")
    )
    assert result.scale in repr(result)
    assert "<b>" not in result._repr_html_()


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    written = pd.read_csv(mixed().pdp(["c", "a"]).save(tmp_path / "pdp.csv"), dtype=str)
    assert written.x[:3].tolist() == ["-5", "<b>", "'=1+1"]


def test_numbers_beside_levels_stay_available_as_numbers():
    effects = mixed().pdp(["a", "c"])
    frame = effects.to_frame()
    close(frame.x_number[frame.feature == "a"], effects["a"].x, 0)
    assert frame.x[frame.feature == "c"].dropna().tolist() == effects["c"].x.tolist()
    assert frame.missing.sum() == 1


def test_results_are_frozen():
    curve = mixed().ale("a")["a"]
    with pytest.raises(ValueError, match="read-only"):
        curve.effect[0] = 0
    with pytest.raises(AttributeError):
        curve.effect = np.zeros(3)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "old.png").write_text("old")
    with pytest.raises(ValueError, match="font"):
        mixed().ale("a").save(path, font="No Such Font")
    with pytest.raises(ValueError, match=r"\.png, \.pdf"):
        mixed().ale("a").save(tmp_path / "old.docx")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("old.png", "old")]
