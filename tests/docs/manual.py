"""Reads the manual's pages."""

import re
import textwrap
from dataclasses import dataclass

from harness import ROOT

PATTERNS = "*.md", "docs/**/*.md", "deploy/**/*.md", "tests/*/README.md"
ALL_PAGES = sorted(str(path.relative_to(ROOT)) for pattern in PATTERNS for path in ROOT.glob(pattern))
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    code: str

    @property
    def runs(self):
        return not self.code.startswith("# Needs ")


def text_of(page):
    return (ROOT / page).read_text()


def blocks_of(page, language):
    found = FENCE.findall(text_of(page))
    return [Block(language, textwrap.dedent(code)) for tag, code in found if tag == language]


def prose_of(page):
    return FENCE.sub("", text_of(page))
