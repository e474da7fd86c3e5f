"""The built book, opened from files in Chromium with no network."""

import os
import shutil
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
import torch
import yaml

from gnan_lib import GNANConv, paths
from gnan_lib.report.explore_filter import edge_index, small_graph
from gnan_lib.spectral.filters import BumpFilter

pytestmark = pytest.mark.browser

SITE = Path(os.environ.get("GNAN_SITE", paths.PROJECT / "_build/html")).resolve()
CONTENTS = yaml.safe_load((paths.PROJECT / "_toc.yml").read_text())
PAGES = [CONTENTS["root"], *(c["file"] for part in CONTENTS["parts"] for c in part["chapters"])]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
DRAWN = """root => JSON.stringify([
    [...root.querySelectorAll('.js-plotly-plot')].map(plot => plot.data),
    root.querySelector('.explorer-text').innerHTML,
])"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "install Chromium, and put it on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a page at a phone's width. The test fails on a script error or a failed request."""
    context = browser.new_context(viewport={"width": 390, "height": 844}, offline=True)
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("requestfailed", lambda request: problems.append(request.url))

    def go(name, query=""):
        page.goto((SITE / f"{name}.html").as_uri() + query)
        return page

    yield go
    context.close()
    assert problems == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_is_whole_and_fits_a_phone(visit, name):
    page = visit(name)
    assert (SITE / f"{name}.html").stat().st_size < 3e6
    page.wait_for_function(
        "[...document.querySelectorAll('.math')].every(e => e.querySelector('mjx-container'))"
    )
    assert page.locator("mjx-merror").count() == 0
    images = page.evaluate("[...document.images].map(i => i.naturalWidth > 0 && i.alt !== '')")
    assert all(images)
    assert page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0
    links = map(urlparse, page.evaluate("[...document.links].map(link => link.href)"))
    files = {Path(unquote(link.path)) for link in links if link.scheme == "file"}
    assert [file for file in files if not file.exists()] == []


def test_search_finds_a_chapter(visit):
    visit("search", "?q=homophily").wait_for_selector("ul.search a[href*='gnan_datasets']")


@pytest.mark.parametrize("name", [name for name in PAGES if "explore_" in name])
def test_every_control_changes_its_figure(visit, name):
    explorers = visit(name).locator(".explorer").all()
    assert explorers
    for explorer in explorers:
        controls = explorer.locator("label:not([hidden]) :is(input, select)").all()
        assert controls
        for control in controls:
            before, start = explorer.evaluate(DRAWN), control.input_value()
            control.press("End")
            if control.input_value() == start:
                control.press("Home")
            assert explorer.evaluate(DRAWN) != before, control.get_attribute("aria-label")
            control.evaluate(
                "(e, value) => { e.value = value; e.dispatchEvent(new Event('input', {bubbles: true})) }",
                start,
            )


def test_clicking_a_node_moves_the_playgrounds_attention(visit):
    page = visit("notebooks/explore_filter")
    point = page.locator(".explorer .wide .scatterlayer .point").nth(9)
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    page.wait_for_selector(".hovertext")
    point.click(force=True)
    page.wait_for_selector("text=Node 9 puts")


@pytest.mark.parametrize(
    ("peak", "width", "height", "k", "node"),
    [(0, 0.5, 6, 8, 20), (2, 0.3, 10, 5, 0), (1, 0.1, 0.5, 30, 33), (0.7, 2, 3, 1, 11)],
)
def test_the_playgrounds_arithmetic_is_the_layers(visit, peak, width, height, k, node):
    theirs = visit("notebooks/explore_filter").evaluate(
        """settings => {
            const { model } = JSON.parse(document.querySelector('.explorer script').textContent);
            return playgroundView(model, ...settings).plots[0].data[1].customdata;
        }""",
        [peak, width, height, k, node],
    )
    graph = small_graph()
    layer = GNANConv(1, 1, 1, None, k, filter=BumpFilter(peak, width, height)).double()
    ours = layer.attention(edge_index(graph), len(graph)).to_dense()[0, node]
    torch.testing.assert_close(torch.tensor(theirs, dtype=torch.float64), ours)
