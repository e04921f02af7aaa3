"""Changes one record of a job's output, and then does all that reads records. `make fuzz` drives it too."""

import contextlib
import functools
import os
import shutil
from pathlib import Path
from unittest import mock

import pyarrow as pa
from job_outputs import InlineExecutor, table_of

import headrace
from headrace.jobs.crew import Crew, Presence
from headrace.jobs.failure import Failure
from headrace.jobs.plan import DERIVED_LABELS
from headrace.jobs.recipe import read_recipe
from headrace.jobs.records import Records
from headrace.jobs.store_choice import open_store

ROWS = pa.table({"text": [f"document {number} of a few" for number in range(40)]})


class Jobs:
    """A few small jobs, each stopped at some point."""

    def __init__(self, folder):
        self.source, self.out = folder / "rows.arrow", folder / "out"
        with pa.ipc.new_file(self.source, ROWS.schema) as writer:
            writer.write_table(ROWS, 10)
        self.records = []
        for number, (job, executor) in enumerate(self._cases()):
            with contextlib.suppress(KeyboardInterrupt):
                job(executor=executor)
            if executor == "external":
                self._act_as_worker()
            saved = self.out.rename(folder / f"job{number}")
            paths = sorted(path.relative_to(saved) for path in saved.rglob("*") if path.is_file())
            self.records += [(job, saved, path) for path in paths if _is_record(path)]

    def originals(self):
        for number, (_, saved, path) in enumerate(self.records):
            yield number, os.fsencode(path.name), (saved / path).read_bytes()

    def try_change(self, record, name, contents):
        """Whether the job could be finished."""
        if len(name) > 255 or name in (b".", b"..") or {*b"/\0"} & {*name}:
            return False
        job = self.damage(record, name, contents)
        # A changed record must not lead to Slurm's commands.
        with mock.patch.dict(os.environ, PATH=""):
            for action in (self._look, self._read, functools.partial(job, executor=InlineExecutor())):
                is_done = _is_accepted(action)
            _is_accepted(self._read)
        return is_done

    def damage(self, record, name, contents):
        """Returns the job that would finish the output."""
        job, saved, path = self.records[record]
        shutil.rmtree(self.out, ignore_errors=True)
        shutil.copytree(saved, self.out)
        (self.out / path).unlink()
        with contextlib.suppress(IsADirectoryError):
            (self.out / path).with_name(os.fsdecode(name) or ".gone").write_bytes(contents)
        return job

    def _cases(self):
        convert = functools.partial(headrace.convert, self.source, self.out, max_rows=1, where="text != ''")
        dedup = functools.partial(headrace.dedup, self.source, self.out, bands=2, rows=8, save_index=True)
        for job in (functools.partial(convert, format="mds", max_rows=20), dedup):
            for executor in (InlineExecutor(1), InlineExecutor()):
                yield job, executor
        yield functools.partial(convert, format="jsonl"), InlineExecutor(1)
        yield functools.partial(convert, format="arrow", max_rows=20), InlineExecutor()
        yield functools.partial(convert, format="arrow", max_rows=20), "external"

    def _crew(self):
        return Crew.find(Records.found_in(open_store(self.out)))

    def _act_as_worker(self):
        crew = self._crew()
        presence = Presence(crew, 0, "a worker", patience=1000)
        presence.show("0")
        (beat,) = crew.workers.iterdir()
        presence.close()
        beat.with_name(f"{beat.name.rpartition(',')[0]},1.5").touch()
        crew.claim_path(0, "0", 1).touch()
        crew.report("0", 1, Failure("unit 0", "a worker", "it failed", log=["a line"]))
        crew.halt(crew.reported("0", 1))

    def _look(self):
        for failure in headrace.status(self.out).failures:
            "\n".join([str(failure.as_error()), *failure.log])
        if crew := self._crew():
            crew.beats(), crew.attempts(0)
            # Nor may it lead to a remote store.
            with mock.patch("headrace.jobs.recipe.locate"):
                read_recipe(crew.recipe(), [])

    def _read(self):
        assert table_of(self.out)["text"] == ROWS["text"]


def _is_record(path: Path):
    """Shards are for other targets, and most of a plan's labels are only compared."""
    if path.parent.name == "plan":
        return path.name.startswith(("command", "input=", *DERIVED_LABELS))
    return path.name == "summary.json" or ("_headrace" in path.parts and "staged" not in path.parts)


def _is_accepted(action):
    try:
        action()
    except headrace.Error:
        return False
    return True
