"""Times every format through the Loader, Dataset, Writer and commands, each cell beside its best peer."""

import json
import logging
import os
import re
import signal
import sys
from contextlib import closing, nullcontext

from bench import machine
from bench.arguments import new_parser
from bench.matrix.cell import Cell
from bench.matrix.cells import GROUPS
from bench.matrix.inputs import BUCKET, Inputs
from bench.matrix.race import Race, Result
from bench.matrix.report import line, report
from bench.workers import Workers
from tests.python.servers import NO_METADATA_LOOKUPS
from tests.python.servers.minio import running_minio

_log = logging.getLogger("bench.matrix")


def main() -> int:
    parser = new_parser(__doc__)
    parser.add_argument(
        "cells", nargs="?", default="", help="a regular expression: only the cells whose names have it"
    )
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="timed passes (default: 3)")
    parser.add_argument("--no-peers", action="store_true", help="time Headrace alone")
    parser.add_argument("--list", action="store_true", help="only print the cells' names")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    _log.setLevel(logging.INFO)
    chosen = [cell for group in GROUPS for cell in group.cells if re.search(options.cells, cell.name)]
    if options.list or not chosen:
        print("\n".join(cell.name for cell in chosen) or "no cell has such a name")
        return 0 if chosen else 2

    # So that the server and the workers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    inputs = Inputs(options.data.resolve() / "matrix")
    results: dict[Cell, Result] = {}
    failures = 0
    is_remote = any(cell.is_remote for cell in chosen)
    minio = running_minio(inputs.root / "minio") if is_remote else nullcontext()
    os.environ.update(NO_METADATA_LOOKUPS)
    # An installed package has its bytecode, and so must a checkout whose commands are timed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with minio as server, closing(Workers()) as workers:
        if server:
            os.environ.update(server.environment)
            server.filesystem().create_dir(BUCKET)
        race = Race(inputs, workers, server, options.repeats, not options.no_peers)
        for cell in chosen:
            try:
                result = race.run(cell)
            except Exception:  # noqa: BLE001  # One failure should not cost the other figures.
                _log.exception("%s failed", cell.name)
                failures += 1
                continue
            _log.info("%s", line(result))
            results[cell] = result
    print(report(GROUPS, results))
    print(
        f"\n{machine.hardware()}; "
        + ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    )
    if options.json:
        options.json.write_text(json.dumps(list(results.values()), default=vars))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
