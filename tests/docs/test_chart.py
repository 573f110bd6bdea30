"""Holds the README's chart to the table in docs/performance.md, and that table to the form that bench/gpu.py prints."""

import runpy
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from harness import ROOT
from manual import text_of

pytestmark = pytest.mark.release_only

# bench/ stays off the path, since it has a harness.py of its own.
chart = SimpleNamespace(**runpy.run_path(str(ROOT / "bench/chart.py")))
PAGE = text_of("docs/performance.md")


def test_the_chart_shows_the_pages_figures():
    table = chart.parse_table(PAGE)
    texts = [element.text for element in ElementTree.parse(chart.CHART).findall(".//{*}text")]
    labels = [f"{name} {time}" for times in table.milliseconds.values() for name, time in times.items()]
    assert [text for text in texts if text.split()[0] in chart.COLOURS] == labels, "run bench/chart.py"
    assert {table.setting, *table.milliseconds} <= set(texts), "run bench/chart.py"


def test_the_benchmark_prints_the_table_as_the_page_holds_it():
    table = chart.parse_table(PAGE)
    seconds = {
        job: {name: float(time.replace(",", "")) / 1e3 for name, time in times.items()}
        for job, times in table.milliseconds.items()
    }
    copies = {job: float(PAGE.split(f"| {job} |")[1].split("|")[1]) for job in seconds}
    assert f"\n\n{chart.format_table(table.setting, seconds, copies)}\n\n" in PAGE


def test_a_text_without_the_table_is_refused():
    with pytest.raises(ValueError, match="no table of the race"):
        chart.parse_table("| measure | result |\n|---|---|\n| a 64 x 64 job | 0.8 ms |")
