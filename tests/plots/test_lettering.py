import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties

from effectscope.plots.lettering import Lettering

SANS = Lettering(["DejaVu Sans"])
LABELS = st.text("WMil1 _.é", min_size=1, max_size=80)


@pytest.mark.parametrize("family", ["DejaVu Sans", "STIXGeneral", "DejaVu Sans Mono"])
@pytest.mark.parametrize("label", ["illiteracy", "LOT_AREA", "−1234.5", "Возраст, мм"])
def test_a_width_is_that_of_the_drawn_text(family, label):
    font = FontProperties(family=[family], size=100)
    renderer = RendererAgg(10, 10, dpi=72)
    drawn, _, _ = renderer.get_text_width_height_descent(label, font, ismath=False)
    assert Lettering([family]).width(label) == pytest.approx(drawn / 100, rel=0.05)


@settings(derandomize=True, deadline=None)
@given(LABELS, st.floats(8, 30))
def test_wrapped_text_fits_and_loses_no_letter(label, ems):
    wrapped = SANS.wrap(label, ems)
    assert SANS.width(wrapped) <= ems
    assert "".join(wrapped.split()) == "".join(label.split())


@settings(derandomize=True, deadline=None)
@given(LABELS, st.floats(5, 30))
def test_a_shortened_label_fits(label, ems):
    assert SANS.widest(SANS.shorten([label], ems)) <= ems


@settings(derandomize=True, deadline=None)
@given(st.lists(LABELS, unique=True, max_size=5))
def test_shortened_labels_stay_distinct(labels):
    assert len(set(SANS.shorten(labels, 5))) == len(labels)
