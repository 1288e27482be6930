"""The page as a file: what it holds before any script runs."""

import json
import re
from dataclasses import replace

import pytest

from effectscope.report.exhibits import csv_url
from effectscope.report.page import render
from tests.report import handmade
from tests.report.handmade import MARKUP
from tests.report.pages import tables, words


@pytest.fixture(scope="module")
def page():
    return render(handmade.findings())


def test_every_sentence_is_in_the_markup(page):
    findings = handmade.findings()
    said = [findings.subject, findings.fit, *findings.warnings, *findings.headlines]
    said += [*findings.notes, *findings.reading, *findings.together.sentences]
    said += findings.together.interactions[0].sentences
    for feature in findings.features:
        for reading in feature.readings:
            said += [*reading.sentences, reading.reason]
    text = words(page)
    assert [sentence for sentence in said if sentence not in text] == []


def test_users_text_makes_no_markup(page):
    assert "<img" not in page
    assert "<!--" not in page
    assert "<b>lost" not in page
    assert page.count("<script") == page.count("</script")


def test_text_that_cannot_be_encoded_is_spelt_out():
    findings = handmade.findings()
    broken = replace(findings.features[0], label="a\ud800\x00")
    page = render(replace(findings, features=(broken,)))
    assert rb"<h3>a\ud800\x00</h3>" in page.encode()


def test_a_chart_holds_its_curves_numbers(page):
    data = re.search(r'<script type="application/json">(.*?)</script>', page)[1]
    drawn = [curve["values"] for curve in json.loads(data)["curves"]]
    curves = handmade.findings().features[0].curves
    assert drawn == [list(curve.values) for curve in curves]


def test_saved_tables_have_units_and_bare_numbers(page):
    table = tables(page)["amount"]
    assert list(table.iloc[0, :6].items()) == [
        ("amount", "500"),
        ("rows", 25),
        ("chance of late (%)", 15),
        ("chance of late (%), 95% range from", 12),
        ("chance of late (%), 95% range to", 18),
        ("log-odds of late", -1.73),
    ]
    assert table.iloc[-1, :3].tolist() == ["(missing)", 25, 31.5]


def test_saved_tables_hold_no_formula(page):
    saved = tables(page)
    as_text = f"'{MARKUP}"
    assert saved[MARKUP][as_text].tolist() == ["rents", as_text, "owns"]
    assert saved["strongest pairs"]["pair"][0].startswith(as_text)


def test_a_saved_table_keeps_any_letter_and_leaves_gaps_empty():
    url = csv_url(["größe #1", "50%"], [["a,b", None]])
    table = tables(f'<a href="{url}" download="t.csv">')["t"]
    assert table.astype(object).fillna("").to_dict("records") == [
        {"größe #1": "a,b", "50%": ""}
    ]


def test_no_two_links_or_buttons_share_a_name(page):
    names = re.findall(r'aria-label="(Save [^"]*)"', page)
    assert len(set(names)) == len(names) == page.count('class="save') > 10


def test_a_page_needs_no_pairs_measures_or_headlines():
    bare = replace(handmade.findings(), together=None, measures=(), headlines=())
    page = render(bare)
    assert "Main findings" not in page
    for target in re.findall(r'href="#([^"]*)"', page):
        assert f'id="{target}"' in page


def test_fifty_features_of_three_classes_take_under_3_mb():
    page = render(handmade.findings(points=41, extra_features=46))
    assert len(page.encode()) < 3e6
