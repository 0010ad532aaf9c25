"""Every relative link of the manual leads somewhere, and the index has every page."""

import re
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

REPOSITORY = Path(__file__).resolve().parents[2]
INDEX = REPOSITORY / "docs/README.md"
MANUAL = sorted(REPOSITORY.glob("docs/**/*.md"))


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, hyphens for spaces, and a number after a repeat."""
    headings = re.findall(r"^#+ +(.*?) *$", re.sub(r"\]\([^)]*\)", "", prose(page)), re.MULTILINE)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def links(page):
    """Each relative link as it is written, with its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = unquote(link).partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        link
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file))
    ]


class Links(unittest.TestCase):
    maxDiff = None

    def test_every_link_and_anchor_resolves(self):
        pages = [*REPOSITORY.glob("*.md"), *MANUAL]
        broken = [f"{page.relative_to(REPOSITORY)}: {link}" for page in pages for link in broken_links(page)]
        self.assertEqual(broken, [])

    def test_the_index_has_every_page(self):
        self.assertIn(INDEX, MANUAL)
        listed = {INDEX, *(file for _, file, _ in links(INDEX))}
        self.assertEqual([str(page.relative_to(REPOSITORY)) for page in MANUAL if page not in listed], [])

    def test_a_missing_file_or_heading_is_found(self):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder) / "page.md"
            page.write_text(
                "## `judge --at TIME`\n```sh\n# comment\n```\n"
                "[a](#judge---at-time) [`b`](gone.md) [c](page.md#comment) [d](https://example.org) `[e](code)`\n"
            )
            self.assertEqual(broken_links(page), ["gone.md", "page.md#comment"])


if __name__ == "__main__":
    unittest.main()
