"""These tests open a built book, so they run only when asked for: ``pytest -m browser``."""

import os
import re
import shutil
from pathlib import Path

import pytest

from gnan_lib import paths

SITE = Path(os.environ.get("GNAN_SITE", paths.PROJECT / "_build" / "html")).resolve()


def pytest_generate_tests(metafunc):
    """``any_page`` is each page of the book, and ``explorer_page`` each one that has controls."""
    for argument, text in {"any_page": b"", "explorer_page": b'<div class="explorer"'}.items():
        if argument in metafunc.fixturenames:
            pages = {str(file.relative_to(SITE)): file for file in sorted(SITE.rglob("*.html"))}
            names = [n for n, file in pages.items() if n[0] != "_" and text in file.read_bytes()]
            metafunc.parametrize(argument, names or ["no-such-page.html"])


@pytest.fixture(scope="session")
def site():
    assert (SITE / "index.html").exists(), f"{SITE} holds no book; run `make book` first."
    return SITE


@pytest.fixture(scope="module")
def offline():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        context = browser.new_context(offline=True, reduced_motion="reduce")
        context.route(re.compile("^https?:"), lambda route: route.abort())
        yield context
        browser.close()


@pytest.fixture
def visit(offline):
    """Open a file, at phone width unless told. ``page.problems`` collects what goes wrong."""
    page = offline.new_page()
    page.problems = problems = []
    page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    page.on("console", lambda m: m.type == "error" and problems.append(f"console: {m.text}"))
    page.on("requestfailed", lambda request: problems.append(f"failed request: {request.url}"))

    def go(file, query="", width=360):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri() + query)
        return page

    yield go
    page.close()
