"""Generate a benchmark dataset.

OUT is a new or empty folder. Running the same command again completes an interrupted run.
The same seed gives the same rows in every format and layout.
The reference layout is how MLPerf Storage writes it.

examples:
  headrace datagen dlrm data/dlrm --files 4 --rows-per-file 245760
  headrace datagen dlrm_b200.yaml data/dlrm --layout reference ++workload.dataset.num_files_train=8
"""

from argparse import ArgumentParser, Namespace

from headrace.cli.job_options import add_job_options, describe_result, with_executor
from headrace.cli.keywords import keywords_of
from headrace.cli.outcome import Outcome
from headrace.cli.terminal import progress_bar
from headrace.cli.write_options import add_write_options
from headrace.commands.datagen import LAYOUTS, GeneratedDataset, datagen
from headrace.units import describe_count, describe_size
from headrace.workload import WORKLOADS
from headrace.workload.rows import VALUES
from headrace.workload.validity import VALID_MEMORY_MULTIPLE, VALID_STEPS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("workload", metavar="WORKLOAD", help=f"{', '.join(WORKLOADS)}, or a DLIO workload file")
    add("out", metavar="OUT", help="the folder to write")
    add("overrides", nargs="*", default=[], metavar="KEY=VALUE", help="changes to the workload, as for DLIO")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="the same, as bench and tune take it")
    add("--files", type=int, metavar="N", help="how many files (default: the workload's)")
    add("--rows-per-file", type=int, metavar="N", help="rows in each (default: the workload's)")
    add("--size-spread", type=float, metavar="S", help="vary the files' sizes by up to this share")
    add("--values", choices=VALUES, help="random bytes (default), or compressible data")
    add("--seed", type=int, metavar="N", help="chooses the rows (default: 0)")
    add_job_options(parser)
    add_write_options(parser, LAYOUTS, default_format="the workload's")


def run(arguments: Namespace) -> Outcome:
    keywords = with_executor(keywords_of(arguments))
    keywords["overrides"] = [*arguments.overrides, *keywords.pop("set")]
    with progress_bar("writing") as progress:
        result = datagen(**keywords, progress=progress)
    return Outcome(result, [describe_result(result), *([] if result.pending else _describe_validity(result))])


def _describe_validity(result: GeneratedDataset) -> list[str]:
    valid = result.valid_size
    verdict = "large enough" if result.is_valid_size else "too small"
    size = f"{describe_count(valid.files, 'such file')}, {describe_size(valid.stored_bytes)}"
    memory = f"{VALID_MEMORY_MULTIPLE} times this host's {describe_size(valid.host_memory)} of memory"
    return [
        f"{verdict} for a valid MLPerf Storage run, which here takes {size}",
        f"  ({describe_count(valid.rows, 'row')}: at least {VALID_STEPS} steps, and {memory})",
    ]
