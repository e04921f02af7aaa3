"""Generate a benchmark dataset.

OUT is a new or empty folder.
Running the same command again completes an interrupted run.

example:
  headrace datagen dlrm data/dlrm --files 4 --rows-per-file 245760
"""

from argparse import ArgumentParser, Namespace

from headrace.cli.outcome import Outcome
from headrace.cli.terminal import escape, progress_bar
from headrace.commands.datagen import FORMATS, LAYOUTS, GeneratedDataset, datagen
from headrace.units import describe_count, describe_size
from headrace.workload import WORKLOADS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("workload", metavar="WORKLOAD", help=f"one of: {', '.join(WORKLOADS)}")
    add("out", metavar="OUT", help="the folder to write")
    add("--files", type=int, required=True, metavar="N", help="how many files")
    add("--rows-per-file", type=int, required=True, metavar="N", help="rows in each; a dlrm row takes 1 kB")
    add("--layout", choices=LAYOUTS, default="reference", help="reference is how MLPerf Storage writes it")
    add("--format", choices=FORMATS, default="parquet", help="the files' format (default: parquet)")
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same rows (default: 0)")


def run(arguments: Namespace) -> Outcome:
    with progress_bar("writing") as progress:
        result = datagen(
            arguments.workload,
            arguments.out,
            files=arguments.files,
            rows_per_file=arguments.rows_per_file,
            layout=arguments.layout,
            format=arguments.format,
            seed=arguments.seed,
            progress=progress,
        )
    return Outcome(result, [escape(_summary(result))])


def _summary(result: GeneratedDataset) -> str:
    counts = f"{describe_count(result.files, 'file')}, {describe_count(result.rows, 'row')}"
    contents = f"{counts}, {describe_size(result.stored_bytes)}"
    if result.kept_files == result.files:
        return f"{result.folder} already holds {contents}"
    kept = f" ({result.kept_files:,} kept from an earlier run)" if result.kept_files else ""
    return f"wrote {contents} to {result.folder} in {result.seconds:.1f} s{kept}"
