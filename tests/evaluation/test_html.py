import html
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from matplotlib.image import imread

pytestmark = pytest.mark.slow

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
BROWSER_FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
# The recommendation's green, and two colors that only the charts use.
EXPECTED_RGB_COLORS = [(11, 122, 75), (31, 95, 191), (165, 105, 189)]


class ParsedPage(HTMLParser):
    """The tag names, link targets and text of an HTML document."""

    def __init__(self, document):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(document)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


def render_in_browser(page_path, *flags):
    """Load the file `page_path` in a headless browser, and return the serialized DOM."""
    profile_flag = f"--user-data-dir={page_path.parent / 'profile'}"
    command = [BROWSER, *BROWSER_FLAGS, profile_flag, *flags, "--dump-dom", page_path.as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def test_page_is_self_contained_and_escapes_user_text(labeled_data, report):
    document = replace(report, source=labeled_data.markup_text).to_html()
    page = ParsedPage(document)
    assert page.tags.count("svg") == 4
    assert not {"script", "img", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert not re.search(r"url\((?!#)", document)
    assert report.worst_queries[0].query_id in page.text and "检索" in page.text
    assert page.text.index(report.verdict) < page.text.index("Quality by code size")


def test_notebook_representation_is_iframe(report):
    element = report._repr_html_()
    assert ParsedPage(element).tags == ["iframe"]
    assert report.verdict in html.unescape(element)


@pytest.mark.skipif(not BROWSER and os.environ.get("CI") != "true", reason="requires Chromium or Chrome")
def test_browser_renders_page_and_charts(report, tmp_path):
    assert BROWSER, "CI requires Chromium or Chrome"
    page_path, screenshot_path = tmp_path / "report.html", tmp_path / "page.png"
    report.save(page_path)
    dom = render_in_browser(page_path, "--window-size=1150,1400", f"--screenshot={screenshot_path}")
    assert "<title>slimvec tuning report" in dom
    assert "script" not in ParsedPage(dom).tags
    pixels = imread(screenshot_path)[..., :3] * 255
    for color in EXPECTED_RGB_COLORS:
        is_match = np.abs(pixels - color).max(axis=2) < 4
        assert is_match.sum() > 50


@pytest.mark.skipif(not BROWSER, reason="requires Chromium or Chrome")
def test_no_table_is_clipped_at_1280_pixels(report, tmp_path):
    script = (
        "<script>document.title = 'clipped:' + [...document.querySelectorAll('.scroll, html')]"
        ".filter(element => element.scrollWidth > element.clientWidth).length</script>"
    )
    document_without_policy = re.sub(r"<meta http-equiv[^>]*>", "", report.to_html())
    page_path = tmp_path / "report.html"
    page_path.write_text(document_without_policy + script, encoding="utf-8")
    assert "<title>clipped:0</title>" in render_in_browser(page_path, "--window-size=1280,1400")
