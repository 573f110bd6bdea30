"""Holds the pages to each other, and to the program's flags."""

import re

import pytest
from harness import ROOT, command
from manual import ALL_PAGES, prose_of, text_of

pytestmark = pytest.mark.release_only


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", ALL_PAGES)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


def test_the_guide_for_dask_names_real_flags():
    known = set(re.findall(r"--[a-z-]+", command("serve", "--help").stdout))
    named = set(re.findall(r"--[a-z][a-z-]+", text_of("docs/dask.md")))
    assert named - known == {"--scheduler-file"}


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)\)", text_of("README.md")))
    assert linked == {page for page in ALL_PAGES if page.startswith("docs/")}


def test_the_page_on_running_names_real_flags():
    """It leaves the full list to --help."""
    helps = "".join(command(name, "--help").stdout for name in ("serve", "worker", "smooth", "bench"))
    named = set(re.findall(r"--[a-z][a-z-]+", text_of("docs/running.md")))
    assert named - set(re.findall(r"--[a-z-]+", helps)) <= {"--help"}
