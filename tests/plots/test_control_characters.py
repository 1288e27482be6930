from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import effectscope as es
from effectscope.plots.lettering import Lettering
from effectscope.support.wording import printable
from tests.known import normal_table

pytestmark = pytest.mark.filterwarnings("error:Glyph")

NAME = "kind\x01"
LEVELS = ["a\vb", "a\0b", "\x1b\t\r", "\uffff\x85"]
X = normal_table(120, "b").assign(**{NAME: LEVELS * 30})


@pytest.fixture(scope="module")
def ex():
    return es.Explainer(lambda T: (T[NAME] == LEVELS[0]) * (2 + T.b), X)


def svg_words(result, path):
    result.save(path)
    return list(ElementTree.parse(path).getroot().itertext())


def test_levels_are_spelt_apart_in_a_valid_svg_and_pdf(ex, tmp_path):
    result = ex.pdp(NAME)
    words = svg_words(result, tmp_path / "a.svg")
    assert {r"a\x0bb", r"a\x00b", r"\x1b\t\r", r"\uffff\x85", r"kind\x01"} <= set(words)
    result.save(tmp_path / "a.pdf")  # a glyph that no font has would warn
    assert (tmp_path / "a.pdf").read_bytes().rstrip().endswith(b"%%EOF")


@pytest.mark.parametrize(
    "explain",
    [
        lambda ex: ex.ice("b", rows=len(X), color=NAME),
        lambda ex: ex.regions("b"),
        lambda ex: ex.lime(0),
    ],
    ids=["colour bar", "legend", "bars"],
)
def test_every_place_for_a_level_gives_a_valid_svg(ex, explain, tmp_path):
    assert r"a\x0bb" in " ".join(svg_words(explain(ex), tmp_path / "a.svg"))


def test_a_report_holds_no_control_character(ex, tmp_path):
    page = ex.report(tmp_path / "a.html", top=1, title="<\v>").read_bytes().decode()
    assert r"&lt;\x0b&gt;" in page
    assert r"a\x0bb" in page
    assert not set(page) & set("\0\1\v\x1b\x85\uffff")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_comes_back_from_xml_as_it_is_shown(label):
    element = ElementTree.Element("text")
    element.text = printable(label)
    read = ElementTree.fromstring(ElementTree.tostring(element, "utf-8"))
    assert (read.text or "") == element.text
    assert element.text == label or not label.isprintable()
    assert np.isfinite(Lettering(["DejaVu Sans"]).width(label))
