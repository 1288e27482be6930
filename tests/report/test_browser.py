"""The page in Chromium, at a desktop's width and a phone's."""

import os
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.tree import DecisionTreeClassifier

import effectscope as es
from effectscope.report.findings import Axis, Verdict
from effectscope.report.page import render
from tests.report import handmade
from tests.report.handmade import MARKUP

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 700}, "has_touch": True}
NAMES = ["amount", MARKUP, "opened", "id"]
AMOUNT = "#feature-1 > .beside"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not root
        )
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(render(handmade.findings()), encoding="utf-8")
    return path


@contextmanager
def opened(browser, path, **options):
    """An open page, which must log nothing and fetch nothing."""
    page = browser.new_page(**options)
    errors = []
    requests = []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert errors == []
    assert {url for url in requests if not url.startswith("data:")} == {path.as_uri()}


@pytest.fixture(scope="module", params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def tab(request, browser, path):
    with opened(browser, path, **request.param) as page:
        yield page


@pytest.fixture
def page(tab, path):
    tab.goto(path.as_uri())
    return tab


def listed(page):
    return page.locator(".feature:visible h3").all_inner_texts()


def read_by_key(page, within, *keys):
    for key in keys:
        page.press(f"{within} .chart", key)
    return page.inner_text(f"{within} .readout")


def test_the_first_screen_has_the_findings_and_markup_stays_text(page):
    assert page.inner_text("h1") == page.title() == MARKUP
    assert listed(page) == NAMES
    assert MARKUP in read_by_key(page, "#feature-2 > .beside", "Home", "ArrowDown")
    page.click("text=↑ Top")
    box = page.locator("#headlines").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] < page.viewport_size["height"]


def test_nothing_is_wider_than_the_screen(page):
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    width = page.evaluate("document.documentElement.scrollWidth")
    assert width == page.viewport_size["width"]


def test_verdicts_differ_by_more_than_colour(page):
    signs = page.locator(".verdicts .verdict").evaluate_all(
        "all => all.map(one => getComputedStyle(one, '::before').content)"
    )
    assert len(set(signs)) == 3


def test_values_are_read_by_key(page):
    read = read_by_key(page, AMOUNT, "ArrowRight", "ArrowRight")
    assert read == "amount 600 (25 rows): 16.5%, 95% range 13.5% to 19.5%"
    assert read_by_key(page, AMOUNT, "End").startswith(
        "amount (missing) (25 rows): 31.5%"
    )
    read = read_by_key(page, "#together", "Home", "ArrowRight")
    assert read == "amount 600 (25 rows): rents: 15%; owns: 16%"


def test_values_are_read_by_hover_or_tap(page):
    point = "tap" if page.viewport_size == PHONE["viewport"] else "hover"
    for within, dot, wanted in [
        (AMOUNT, 0, "amount (missing) (25 rows): 31.5%"),
        ("#feature-2 > .beside", 2, "owns (1,200 rows): 18%"),
    ]:
        page.locator(f"{within} .chart").scroll_into_view_if_needed()
        getattr(page.locator(f"{within} .dot").nth(dot), point)(force=True)
        assert wanted in page.inner_text(f"{within} .readout")


def test_marks_stand_where_the_axes_say(page):
    def centre(selector):
        box = page.locator(f"{AMOUNT} {selector}").first.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    read_by_key(page, AMOUNT, "Home", *["ArrowRight"] * 5)  # 22.5% at 1,000
    x, y = centre(".cursor circle")
    between = (centre("text:text-is('20%')")[1] + centre("text:text-is('25%')")[1]) / 2
    assert y == pytest.approx(between, abs=1.5)
    assert x == pytest.approx(centre("text:text-is('1,000')")[0], abs=1.5)
    assert x == pytest.approx(centre(".landmark line")[0], abs=1.5)


def test_switches_move_sentence_chart_and_table_together(page):
    page.click(f"{AMOUNT} .numbers summary")
    first_row = page.locator(f"{AMOUNT} tbody tr").first.locator("td:visible")
    page.select_option("#output", label="<b>lost</b>")
    sentence = page.locator("#feature-1 > summary .sentence:visible").inner_text()
    assert sentence == "The chance of <b>lost</b> rises with amount."
    assert "20%, 95% range 17% to 23%" in read_by_key(page, AMOUNT, "Home")
    assert first_row.all_inner_texts() == ["25", "20%", "17% to 23%"]

    page.select_option("#scale", label="log-odds")
    assert "log-odds of <b>lost</b>" in page.text_content(f"{AMOUNT} svg")
    assert "-1.39, 95% range -1.59 to -1.21" in page.inner_text(f"{AMOUNT} .readout")
    assert first_row.all_inner_texts() == ["25", "-1.39", "-1.59 to -1.21"]


def test_the_comparison_is_folded_away_and_keeps_its_scale(page):
    comparison = "#feature-1 .comparison"
    assert not page.is_visible(f"{comparison} svg")
    page.click(f"{comparison} > summary")
    page.select_option("#scale", "link")
    assert read_by_key(page, comparison, "End").endswith("ALE: 15%; PDP: 26%")


def test_features_can_be_searched_and_sorted(page):
    page.select_option("#sort", "reverse")
    assert listed(page) == NAMES[::-1]
    page.fill("#search", "AMO")
    assert listed(page) == ["amount"]
    page.fill("#search", "height")
    assert page.is_visible("#nothing")


def test_after_back_the_controls_match_the_page(page):
    page.fill("#search", "amo")
    page.select_option("#output", "2")
    page.goto("about:blank")
    page.go_back()
    wanted = page.input_value("#search")
    assert listed(page) == [name for name in NAMES if wanted in name]
    shown = page.locator("#feature-1 .reading:visible").get_attribute("data-output")
    assert shown == page.input_value("#output")


def test_charts_and_tables_can_be_saved(page):
    saved = []
    for role, name in [
        ("button", "Save chart: amount"),
        ("link", "Save table: amount"),
    ]:
        with page.expect_download() as download:
            page.get_by_role(role, name=name, exact=True).click()
        saved.append(download.value)
    picture, table = saved
    assert [file.suggested_filename for file in saved] == ["amount.png", "amount.csv"]
    pixels = np.asarray(Image.open(picture.path()).convert("RGB"))
    assert (pixels == (0, 114, 178)).all(axis=2).any()  # the curve's blue
    assert pd.read_csv(table.path())["chance of paid (%)"].tolist()[:2] == [25, 26.5]


def test_printing_after_a_search_prints_every_feature_with_its_chart(page):
    page.fill("#search", "amo")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = listed(page)
    charts = page.locator(".feature > .beside svg:visible").count()
    controls = page.locator(".save:visible, select:visible, input:visible").count()
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="null")
    assert (printed, charts, controls) == (NAMES, 3, 0)
    assert listed(page) == ["amount"]
    assert page.get_attribute("#feature-3", "open") is None


def test_fifty_features_take_a_phone_few_screens_with_a_way_up(browser, tmp_path):
    path = tmp_path / "fifty.html"
    path.write_text(render(handmade.findings(extra_features=46)), encoding="utf-8")
    with opened(browser, path, **PHONE) as page:
        height = page.evaluate("document.documentElement.scrollHeight")
        assert height < 14 * PHONE["viewport"]["height"]
        page.locator("#feature-40").scroll_into_view_if_needed()
        assert 0 <= page.locator("text=↑ Top").bounding_box()["y"] < 80


def test_odd_axes_are_drawn_with_true_ticks(browser, tmp_path):
    def axis(*places):
        return Axis("number", places, tuple(map(str, places)), (5,) * len(places))

    axes = {
        "lopsided": axis(0, 100, 200, 300, 400, 500, 600, 700, 100_000),
        "year": axis(2019, 2020, 2021),
        "constant": axis(7),
        "empty": axis(None),
    }
    features = [
        handmade.feature(name, axis, Verdict.TOO_LITTLE, range(3))
        for name, axis in axes.items()
    ]
    path = tmp_path / "odd.html"
    findings = replace(handmade.findings(), features=tuple(features))
    path.write_text(render(findings), encoding="utf-8")
    with opened(browser, path, **PHONE) as page:
        lopsided, year, constant, empty = (
            set(page.locator(f"[data-name={name}] svg text").all_text_contents())
            for name in axes
        )
    assert {"0", "100,000", "lopsided (high values squeezed)"} <= lopsided
    assert {"2019", "2020", "2021", "year"} <= year
    assert "7" in constant
    assert "missing" in empty


def test_sentences_and_tables_read_without_scripts(browser, path):
    with opened(browser, path, java_script_enabled=False, **PHONE) as page:
        assert page.locator("#feature-1 > summary .sentence:visible").count() == 3
        assert page.locator("select:visible, button:visible").count() == 0
        page.click(f"{AMOUNT} .numbers summary")
        assert "12% to 18%" in page.inner_text(f"{AMOUNT} table")


def test_a_models_charts_read_out_the_numbers_of_its_sentences(browser, tmp_path):
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 80, 800)
    home = rng.choice(["owns", "rents", "other"], 800)
    y = rng.uniform(size=800) < 0.1 + 0.45 * (age > 50) + 0.35 * (home == "rents")
    X = pd.DataFrame({"age": age, "rents": home == "rents"})
    model = DecisionTreeClassifier(max_depth=2).fit(X, y)
    path = es.Explainer(model, X, y, n_jobs=1).report(tmp_path / "report.html")
    with opened(browser, path, **DESKTOP) as page:
        for feature in ("#feature-1", "#feature-2"):
            within = f"{feature} > .beside"
            table = page.locator(f"{within} tbody tr").evaluate_all(
                "rows => rows.map(row => [...row.cells]"
                ".filter(cell => !cell.hidden).map(cell => cell.textContent.trim()))"
            )
            read = {}
            for point, rows, value, *interval in table:
                read[value] = read_by_key(page, within, "ArrowRight")
                assert f"{point} ({rows} rows): {value}" in read[value]
                assert read[value].endswith("".join(interval))
            sentences = " ".join(page.locator(f"{feature} .sentence").all_inner_texts())
            quoted = set(re.findall(r"[\d.]+%", sentences))
            marked = set(page.locator(f"{within} .quoted").all_text_contents())
            assert len(marked) >= 2
            assert marked <= quoted & read.keys()
