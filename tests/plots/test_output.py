import shutil
import subprocess
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot as plt
from matplotlib.font_manager import fontManager
from PIL import Image

from effectscope import plots
from tests.plots import records as make

CHINESE = "胆固醇"
needs_chinese = pytest.mark.skipif(
    not any(font.name.startswith("Noto Serif CJK") for font in fontManager.ttflist),
    reason="needs Noto CJK",
)
needs_poppler = pytest.mark.skipif(
    not shutil.which("pdftotext"), reason="needs pdftotext"
)


def svg_texts(result, **options):
    root = ElementTree.fromstring(plots.render(lambda: result.plot(**options), "svg"))
    return ["".join(element.itertext()) for element in root.findall(".//{*}text")]


def pdf_text(path):
    done = subprocess.run(
        ["pdftotext", path, "-"], capture_output=True, encoding="utf-8", check=True
    )
    assert not done.stderr
    return done.stdout


def test_a_file_has_exactly_the_size_asked_for(tmp_path):
    result = make.effects(make.banded(make.number()))
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        png, pdf = (
            result.save(tmp_path / name, size=(4, 3), dpi=50)
            for name in ("a.png", "a.pdf")
        )
    with Image.open(png) as image:
        assert image.size == (200, 150)
    assert b"/MediaBox [ 0 0 288 216 ]" in pdf.read_bytes()
    assert not plt.get_fignums()


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (tmp_path / "a.png").write_text("old")
    with pytest.raises(ValueError, match="dpi"):
        make.effects(make.number()).save(tmp_path / "a.png", dpi=0)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_threads_write_the_same_bytes_and_change_nothing_global(tmp_path):
    result = make.effects(make.with_points(make.levels()), method="dependence")
    settings, state = dict(matplotlib.rcParams), np.random.get_state()[1:3]  # noqa: NPY002
    result.plot(font="serif")
    with ThreadPoolExecutor(4) as pool:
        paths = list(
            pool.map(lambda i: result.save(tmp_path / f"{i}.svg", dpi=50), range(4))
        )
    assert len({path.read_bytes() for path in paths}) == 1
    assert dict(matplotlib.rcParams) == settings
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_pyplot_can_show_a_plot():
    assert make.effects(make.number()).plot() is plt.gcf()


def test_a_notebook_shows_each_figure_once(pytestconfig, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    nbclient, nbformat = (
        pytest.importorskip("nbclient"),
        pytest.importorskip("nbformat"),
    )
    pytest.importorskip("ipykernel")
    start = (
        "from tests.plots.records import *\nresult = effects(number())\nresult.plot()"
    )
    cells = [
        start,
        "result.plot(); result.plot()",
        "result.plot(plt.subplots()[1])",
        "1",
    ]
    cells[2] = "import matplotlib.pyplot as plt\n" + cells[2]
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(cell) for cell in cells]
    )
    nbclient.execute(notebook, cwd=pytestconfig.rootpath)
    shown = [
        sum("image/png" in output.get("data", {}) for output in cell.outputs)
        for cell in notebook.cells
    ]
    assert shown == [1, 2, 1, 0]


def test_text_is_drawn_as_typed_and_stays_text():
    names = ["$5 to $10", "_a<b", "Возраст"]
    texts = svg_texts(make.effects(make.levels(names, name="$x_1$")))
    assert {*names, "$x_1$", "−1.0"} <= set(texts)


@needs_poppler
def test_savefig_on_the_figure_keeps_text_too(tmp_path):
    make.effects(make.number("Возраст")).plot().savefig(tmp_path / "a.pdf")
    assert "Возраст" in pdf_text(tmp_path / "a.pdf")
    assert b"/Type3" not in (tmp_path / "a.pdf").read_bytes()


@needs_chinese
@needs_poppler
@pytest.mark.parametrize(
    "font", [None, "serif", ["No Such Font", "DejaVu Serif", "Noto Serif CJK JP"]]
)
def test_chinese_finds_a_font(font, tmp_path):
    with warnings.catch_warnings(action="error"):
        path = make.effects(make.number(CHINESE)).save(tmp_path / "a.pdf", font=font)
    assert CHINESE in pdf_text(path)
    assert (b"NotoSerifCJK" in path.read_bytes()) == (font is not None)


def test_glyphs_that_no_font_has_give_one_warning():
    with pytest.warns(UserWarning, match="No installed font") as caught:
        plots.render(
            make.effects(make.number("\U00013000\U00016a40\U00016a41")).plot,
            "png",
            dpi=50,
        )
    assert sum("font" in str(warning.message) for warning in caught) == 1


def test_a_million_points_are_all_drawn_into_a_small_file():
    result = make.effects(make.with_points(make.number(), 10**6), method="dependence")
    figure = result.plot()
    stamped = sum(
        len(line.get_xdata()) for line in figure.axes[0].lines if line.get_rasterized()
    )
    assert stamped + len(figure.axes[0].collections[-1].get_offsets()) == 10**6
    assert len(plots.render(lambda: figure, "pdf", dpi=100)) < 300_000


@pytest.mark.parametrize("format", ["svg", "pdf"])
def test_many_ice_lines_make_a_small_file(format):
    result = make.effects(make.with_lines(make.number(), 50_000), method="ice")
    assert len(plots.render(result.plot, format, dpi=50)) < 200_000


def test_one_odd_line_among_thousands_shows_in_its_place():
    lines = np.zeros((5000, 121))
    lines[7], lines[8] = 1, 4
    figure = make.effects(replace(make.number(), lines=lines), method="ice").plot(
        mean=False
    )
    figure.canvas.draw()
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1, :, 0]
    spots = figure.axes[0].transData.transform([(50, 1), (50, 3)]).astype(int)
    assert [pixels[y - 1 : y + 2, x].min() < 255 for x, y in spots] == [True, False]


@pytest.mark.parametrize(
    "curve", [make.dates(), make.levels(), make.three_outputs(make.number())]
)
def test_a_sparkline_is_tiny_and_has_no_text(curve):
    def draw():
        return plots.sparkline(make.banded(curve))

    assert b"<text" not in plots.render(draw, "svg")
    assert Image.open(BytesIO(plots.render(draw, "png", dpi=100))).size == (140, 40)
