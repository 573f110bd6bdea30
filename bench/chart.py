"""Draws the GPU race as a bar chart, from the Markdown table that bench/gpu.py prints and docs/performance.md holds.

The table's first heading names the card and the array's size, and each heading that ends in ", ms" a contender. A cell
is empty if that contender did not run the job. Drawing needs matplotlib.
"""

import argparse
import importlib
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGE, CHART = DOCS / "performance.md", DOCS / "race.svg"
UNIT = ", ms"

# Colour-blind readers can tell these apart. The chart has a background of its own, so it also reads on a dark page.
COLOURS = {"halod": "#d55e00", "CuPy": "#0b4f7a", "cuCIM": "#56a8dc", "JAX": "#9aa3ab"}
INK, PAPER, RULE = "#1f2328", "#ffffff", "#e3e6e9"
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "halod", "font.size": 10, "text.color": INK}


@dataclass(frozen=True)
class RaceTable:
    setting: str
    milliseconds: dict[str, dict[str, str]]  # By job and then by contender, in the table's own digits.


def milliseconds_text(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f}"


def format_table(setting: str, seconds: dict[str, dict[str, float]], copies: dict[str, float]) -> str:
    """`seconds` is by job and then by contender, and `copies` is halod's time for each job over a copy's."""
    peers = [name for name in COLOURS if name != "halod"]
    rows = [[setting, "halod" + UNIT, "copies", *(name + UNIT for name in peers)]]
    for job, times in seconds.items():
        others = (milliseconds_text(times[name]) if name in times else "" for name in peers)
        rows.append([job, milliseconds_text(times["halod"]), f"{copies[job]:.2f}", *others])
    heading, *lines = ("|" + "".join(f" {cell} |" if cell else " |" for cell in row) for row in rows)
    return "\n".join([heading, "|---" * len(rows[0]) + "|", *lines])


def parse_table(text: str) -> RaceTable:
    """Reads the first table of the race in `text`."""
    start = dropwhile(lambda line: f"| halod{UNIT} | copies |" not in line, text.splitlines())
    lines = list(takewhile(lambda line: line.startswith("|"), start))
    if len(lines) < 3:
        raise ValueError("there is no table of the race; bench/gpu.py main_jobs prints one")
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    contenders = {column: name.removesuffix(UNIT) for column, name in enumerate(headings) if name.endswith(UNIT)}
    return RaceTable(
        headings[0], {row[0]: {name: row[column] for column, name in contenders.items() if row[column]} for row in rows}
    )


def draw_bars(axes: Any, table: RaceTable) -> None:
    """A group of bars for each job, from the top down, with a gap of one bar between groups."""
    middles, top = [], 0
    for times in table.milliseconds.values():
        for offset, (name, text) in enumerate(times.items()):
            bar = axes.barh(top + offset, float(text.replace(",", "")), height=0.86, color=COLOURS[name])
            weight = "bold" if name == "halod" else "normal"
            axes.bar_label(bar, [f"{name} {text}"], padding=4, fontsize=8.5, fontweight=weight)
        middles.append(top + (len(times) - 1) / 2)
        top += len(times) + 1
    axes.set_yticks(middles, list(table.milliseconds))
    axes.set_ylim(top - 1, -1)


def draw(table: RaceTable, path: Path) -> None:
    """The extension of `path` gives the format."""
    # Imported here, so that bench/gpu.py needs matplotlib only for --chart.
    matplotlib, figures = (importlib.import_module(name) for name in ("matplotlib", "matplotlib.figure"))
    with matplotlib.rc_context(STYLE):
        figure = figures.Figure(figsize=(8.4, 5.5), layout="constrained", facecolor=PAPER)
        figure.get_layout_engine().set(w_pad=0.2, h_pad=0.15)
        axes = figure.subplots()
        draw_bars(axes, table)
        axes.set_title(table.setting, loc="left", fontweight="bold")
        axes.set_xlabel("Milliseconds for one job (shorter is faster)", color=INK)
        axes.margins(x=0.17)
        axes.grid(axis="x", color=RULE)
        axes.set_axisbelow(True)
        axes.tick_params(length=0, pad=6, colors=INK)
        axes.spines[:].set_visible(False)
        figure.savefig(path, dpi=150, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="?", type=Path, default=PAGE, help="holds the table (docs/performance.md)")
    parser.add_argument("--output", type=Path, default=CHART, help="an .svg or a .png (docs/race.svg)")
    options = parser.parse_args()
    try:
        table = parse_table(options.text.read_text())
    except (OSError, ValueError) as error:
        parser.error(f"{options.text}: {error}")
    draw(table, options.output)


if __name__ == "__main__":
    main()
