"""The options that every benchmark takes."""

import argparse
from pathlib import Path


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=Path("build/bench-data"),
        metavar="DIR",
        help="where datasets are generated and kept (default: %(default)s)",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every measurement here")
    return parser
