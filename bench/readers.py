"""Compares Headrace with polars, pyarrow and DuckDB. Exits with 1 if any of them delivers wrong data."""

import argparse
import logging
import sys
from contextlib import closing

from bench import report
from bench.arguments import new_parser
from bench.cases import CASES, Case
from bench.datasets import Datasets
from bench.measure import measure
from bench.verify import WrongDataError
from bench.warming import Pages
from bench.workers import Workers

_log = logging.getLogger(__name__)


def main() -> int:
    options = _parse_options()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    datasets = Datasets(options.data, options.gigabytes)
    results = []
    with closing(Workers()) as workers:
        for case in options.cases:
            _log.info("measuring %s", case.name)
            try:
                results.append(measure(case, datasets, workers, options.repeats, options.pages))
            except WrongDataError as error:
                _log.error("%s: %s", case.name, error)
    print(report.as_markdown(results, options.pages))
    if options.json:
        options.json.write_text(report.as_json(results, options.pages))
    return 0 if len(results) == len(options.cases) else 1


def _parse_options() -> argparse.Namespace:
    parser = new_parser(__doc__)
    parser.add_argument(
        "--cases",
        type=_named_cases,
        default=CASES,
        metavar="A,B",
        help=f"of {', '.join(case.name for case in CASES)}; a name without its suffix means them all",
    )
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="timed passes (default: 3)")
    parser.add_argument("--gigabytes", type=float, default=1, help="size of each dataset (default: 1)")
    parser.add_argument(
        "--pages",
        type=Pages,
        default=Pages.SMALL,
        metavar="small|huge",
        help="what the page cache holds the files in (default: small, as after a plain read)",
    )
    options = parser.parse_args()
    if options.repeats <= 0 or options.gigabytes <= 0:
        parser.error("--repeats and --gigabytes must be positive")
    return options


def _named_cases(names: str) -> list[Case]:
    cases = []
    for name in names.split(","):
        matches = [case for case in CASES if name in (case.name, case.name.rpartition("-")[0])]
        if not matches:
            raise argparse.ArgumentTypeError(f"no case is named {name!r}")
        cases += matches
    return cases


if __name__ == "__main__":
    sys.exit(main())
