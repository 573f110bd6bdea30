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


@pytest.mark.parametrize("page", ALL_PAGES)
def test_every_path_in_the_source_exists(page):
    folders = "api|bench|cli|cmake|core|cpu|deploy|formats|gpu|os|protocol|scripts|server|store|tests|transport|worker"
    for path in re.findall(rf"`((?:{folders})/[\w./*-]*)`", prose_of(page)):
        assert list(ROOT.glob(path)), path


def test_the_example_of_adding_a_filter_quotes_the_code():
    steps = text_of("CONTRIBUTING.md").split("## Adding a filter")[1].split("\n## ")[0]
    examples = re.findall(r"\n\d\. (.*?)```c\n(.*?)```", steps, re.DOTALL)
    assert len(examples) == 3
    for prose, code in examples:
        source = "".join((ROOT / path).read_text() for path in re.findall(r"`(\w+/[\w./]+)`", prose))
        for line in code.splitlines():
            assert line.strip() in source, line
