import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxgen
from jaxgen.assessment.reviewing import report
from jaxgen.reports import charts
from jaxgen.reports.comparison_page import comparison_report
from jaxgen.reports.pages import synthesis_report
from jaxgen.reports.training_curves import training_section
from jaxgen.reports.wording import number, percent

MARKUP, MATHS = "</td><script>alert(1)</script>", r"$\frac$ to $5"
# Measures each page in a frame as narrow as a phone.
PROBE = """<script>onload = () => document.body.textContent = JSON.stringify(
  Array.from(window, ({document: page}) => ({
    headline: page.querySelector("main > section h1").textContent,
    drawn: Array.from(page.images, image => image.naturalWidth > 0),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    active: page.querySelectorAll("script, link, iframe, [href], [src]:not([src^='data:'])").length,
  })))</script>"""


@pytest.fixture(scope="module")
def pages(people, regression, services):
    def awkward(seed):
        rows = people(300, seed).replace({"school": MARKUP, "shop": MATHS, "farm": "農\x01場"})
        return rows.rename(columns={"job": MARKUP, "region": MATHS})

    shuffled = awkward(0).assign(age=lambda rows: rows["age"].to_numpy()[::-1])
    fit = {"geography": MARKUP, "zone": [MARKUP, "b"], "control": MATHS, "target": 9, "result": 1}
    return {
        "population": report(shuffled, test=awkward(1), train=awkward(2)),
        "inputs": report(regression, test=services(1000, 1)),
        "zones": synthesis_report(pd.DataFrame(fit), notes=[MARKUP]),
        "compare": comparison_report(jaxgen.compare(awkward(0), models="clone", seeds=1)),
    }


def drawn_text(page):
    images = map(base64.b64decode, re.findall(r'base64,([^"]+)', page))
    return [text for image in images for text in ElementTree.fromstring(image).itertext()]


def test_users_text_stays_text(pages):
    settings, page = dict(matplotlib.rcParams), pages["population"].html()
    assert "<script" not in page + pages["zones"].html()
    assert html.escape(MARKUP) in page
    assert {MARKUP, MATHS, "農 場"} < set(drawn_text(page))
    assert dict(matplotlib.rcParams) == settings
    assert (
        "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()
    )


def test_a_notebook_gets_the_page_and_the_figures(pages):
    zones = pages["zones"]
    assert zones.verdict.headline in html.unescape(html.unescape(zones._repr_html_()))
    assert all("<svg" in figure._repr_svg_() for figure in zones.figures.values())


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_every_page_shows_whole_in_a_narrow_browser(pages, tmp_path):
    frames = (
        f'<iframe width=360 srcdoc="{html.escape(p.html())}"></iframe>' for p in pages.values()
    )
    (tmp_path / "all.html").write_text(f"<meta charset=utf-8>{PROBE}{''.join(frames)}", "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*command, (tmp_path / "all.html").as_uri()], capture_output=True, check=True, timeout=300
    )
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", shown.stdout.decode())[1]))
    assert found == [
        {
            "headline": p.verdict.headline,
            "drawn": [True] * len(p.figures),
            "overflow": 0,
            "active": 0,
        }
        for p in pages.values()
    ]


def test_a_report_replaces_neither_an_input_nor_another_kind_of_file(tmp_path, people):
    path = tmp_path / "rows.html"
    people(10, 0).to_csv(path)
    with pytest.raises(jaxgen.InputError, match="also the input"):
        report(people(10, 1), test=path, out=path)
    with pytest.raises(jaxgen.InputError, match=r"must end in \.html"):
        report(people(10, 1), test=path, out=tmp_path / "rows.csv")


def test_training_curves_mark_the_epoch_that_was_kept():
    curves = np.array([[[np.nan, 9], [3, 5], [2, 4], [1, 6], [np.nan, np.nan]]])
    (section,) = training_section({"net": curves})
    assert section.plots[1].draw().axes[0].lines[-1].get_xydata().tolist() == [[2, 4]]
    assert training_section({}) == []


@given(st.text(alphabet="$\\{}^_a \n\x00", max_size=60))
def test_no_label_is_read_as_mathematics(text):
    assert not matplotlib.cbook.is_math_text(charts.label(text, 24))


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (number(13201.4), "13,201"),
        (number(99.97), "100"),
        (number(0.05), "0.0500"),
        (number(float("nan")), "n/a"),
        (percent(0.999999), ">99.99%"),
        (percent(1e-6), "<0.01%"),
        (percent(0.334), "33.4%"),
    ],
)
def test_number_formats(shown, expected):
    assert shown == expected
