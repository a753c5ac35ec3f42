import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.conftest import ROOT
from tests.docs.pages import ALL_PAGES

MARKDOWN = MarkdownIt("commonmark").enable("table")
TARGET_ATTRIBUTES = {"link_open": "href", "image": "src"}


def list_link_targets(path):
    tokens = MARKDOWN.parse(path.read_text(encoding="utf-8"))
    inline_tokens = [child for token in tokens for child in token.children or ()]
    return [
        token.attrs[TARGET_ATTRIBUTES[token.type]]
        for token in inline_tokens
        if token.type in TARGET_ATTRIBUTES
    ]


def list_anchors(path):
    """Return the anchor that GitHub generates for each heading."""
    tokens = MARKDOWN.parse(path.read_text(encoding="utf-8"))
    anchors, occurrences = [], Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(child.content for child in tokens[index + 1].children)
            slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            anchors.append(f"{slug}-{occurrences[slug]}" if occurrences[slug] else slug)
            occurrences[slug] += 1
    return anchors


def is_broken_link(page_path, target):
    url = urlsplit(target)
    if url.scheme:
        return False
    target_path = page_path.parent / unquote(url.path) if url.path else page_path
    if not target_path.exists():
        return True
    return bool(url.fragment) and unquote(url.fragment) not in list_anchors(target_path)


@pytest.mark.parametrize("page", ALL_PAGES)
def test_relative_links_and_anchors_resolve(page):
    path = ROOT / page
    assert [target for target in list_link_targets(path) if is_broken_link(path, target)] == []


def test_missing_file_and_anchor_are_detected(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("# `open`, in C++\n\n| a |\n|---|\n| [a](#open-in-c) [b](#other) ![c](missing.png) |\n")
    broken_targets = [target for target in list_link_targets(path) if is_broken_link(path, target)]
    assert broken_targets == ["#other", "missing.png"]
