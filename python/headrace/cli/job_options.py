"""The options and the summary that all jobs share."""

from argparse import ArgumentParser

from headrace.cli.keywords import Keywords, part
from headrace.cli.phrases import describe_contents
from headrace.errors import UsageError
from headrace.escaping import escape
from headrace.jobs.executors import EXECUTOR_NAMES
from headrace.jobs.runner import JobResult
from headrace.jobs.slurm import Slurm

SLURM_KEYWORDS = (
    *("partition", "time", "mem", "cpus_per_task", "account", "qos"),
    *("max_array_size", "logs", "detach", "sbatch"),
)


def add_job_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--workers", type=int, metavar="N", help="how many work at once (default: one a core; 64 on Slurm)")
    add(
        "--executor",
        choices=EXECUTOR_NAMES,
        help="what the workers are (default: local threads); external leaves them to `headrace work`",
    )
    add = parser.add_argument_group("with --executor slurm").add_argument
    add("--partition", metavar="NAME", help="as for sbatch")
    add("--time", metavar="LIMIT", help="for each task, such as 2:00:00; others go on where it stops")
    add("--mem", metavar="SIZE", help="for each task, such as 4G")
    add("--cpus-per-task", type=int, metavar="N", help="as for sbatch (default: 1)")
    add("--account", metavar="NAME", help="as for sbatch")
    add("--qos", metavar="NAME", help="as for sbatch")
    add("--sbatch", action="append", metavar="OPTION", help="any other, such as --sbatch=--constraint=avx2")
    add("--max-array-size", type=int, metavar="N", help="the most tasks in an array (default: the cluster's)")
    add("--logs", metavar="FOLDER", help="where to keep the tasks' logs")
    add("--detach", action="store_true", default=None, help="return at once; `headrace status` follows it")


def with_executor(keywords: Keywords) -> Keywords:
    for_slurm, keywords = part(keywords, SLURM_KEYWORDS)
    if keywords.get("executor") == "slurm":
        options = for_slurm.pop("sbatch", ())
        return keywords | {"executor": Slurm(options=options, **for_slurm)}
    for name in for_slurm:
        raise UsageError(f"--{name.replace('_', '-')} is an option of Slurm", "add --executor slurm")
    return keywords


def describe_result(result: JobResult) -> str:
    if pending := result.pending:
        if pending.slurm_name:
            return escape(
                f"submitted as {pending.slurm_name}; `headrace status --follow` watches {result.folder}, "
                f"and `scancel --name={pending.slurm_name}` stops it"
            )
        # Alone on its line, so that a script can run it.
        return pending.worker_command
    contents = describe_contents(result.files, result.rows, result.stored_bytes)
    if result.kept_files == result.files:
        return escape(f"{result.folder} already holds {contents}")
    kept = f" ({result.kept_files:,} kept from an earlier run)" if result.kept_files else ""
    return escape(f"wrote {contents} to {result.folder} in {result.seconds:.1f} s{kept}")
