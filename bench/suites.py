"""Measures halod beside its peers, and prints a table."""

import argparse

import durability
import filters
import main_job
import maps
import python_client
from harness import Report

SUITES = main_job.SUITES | filters.SUITES | maps.SUITES | durability.SUITES | python_client.SUITES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (all)")
    parser.add_argument("--rounds", type=int, default=7, help="fast rows take more, and slow ones fewer")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}; use {', '.join(SUITES)}")
    report = Report()
    for name in options.suites or SUITES:
        SUITES[name](report, options.rounds)
    raise SystemExit(1 if report.missed else 0)


if __name__ == "__main__":
    main()
