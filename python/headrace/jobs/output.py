"""An output folder, which is never mistaken for a whole dataset before it is one.

Many files cannot appear at once, and the folder cannot be swapped in, since it may be a mount point. So
shards wait out of sight until all are written, and a marker stays until all are in place. Every step can be
cut short and taken again. `records` gives the layout.

`run_job` drives this for jobs. A writer that is handed its rows, and so cannot resume, uses it directly:

    output = Output.for_stream(out, "Writer", ".parquet")
    unit = output.unit(0)
    ... write to unit.next_shard(), once or more ...
    unit.commit(rows)
    shards = output.finish()    # or output.discard()
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from headrace.errors import StorageError, UsageError
from headrace.jobs import lock
from headrace.jobs.plan import Plan
from headrace.jobs.records import MARKER_STEM, VERSION, Records
from headrace.jobs.unit import Unit

_MARKER_TEXT = "This dataset is not finished. Run the command that writes it again.\n"
_HARMLESS_NAMES = {"lost+found", ".DS_Store", ".gitignore", ".gitkeep"}
_NEW_FOLDER_HINT = "name a new or empty folder"


def output_path(out: object) -> Path:
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise UsageError(f"out must be the path of a folder, not {out!r}")
    if "://" in os.fsdecode(out):
        raise UsageError(f"{os.fsdecode(out)}: it is not a local folder", "write locally, then upload")
    return Path(os.path.expanduser(os.fsdecode(out)))  # noqa: PTH111


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns the system's errors into ours."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise StorageError(f"{folder}: cannot write: {cause}", "put that right and run again") from error


class Output:
    """One run's hold on a folder that is new, empty, or left by the same plan."""

    def __init__(self, out: str | os.PathLike[str], plan: Plan) -> None:
        """Refuses a folder that holds anything else, and changes nothing."""
        self.path = output_path(out)
        self.records = Records(self.path.absolute())
        self.run = self.records.work / f"run-{os.urandom(8).hex()}"
        self._plan = plan
        self._labels = plan.labels()
        self._lock: BinaryIO | None = None
        with writing_to(self.path):
            self._refuse_other_work()

    @classmethod
    def for_stream(cls, out: str | os.PathLike[str], command: str, suffix: str) -> "Output":
        """Claims a folder for one unit that starts afresh. A finished output is refused."""
        output = cls(out, Plan(command, suffix, settings={}, unit_sizes=[0]))
        output.claim(resume=False)
        return output

    def is_whole(self) -> bool:
        return self.records.is_whole(self._labels)

    def shards(self) -> list[Path]:
        """Of a finished output."""
        return [self.path / shard.name for shard in self.records.shard_places(self._labels).values()]

    def claim(self, *, resume: bool = True) -> None:
        """Keeps other runs out, marks the folder as unfinished, and forgets units whose shards are lost."""
        with writing_to(self.path):
            self.records.root.mkdir(parents=True, exist_ok=True)
            self._lock = lock.acquire(self.records.lock)
            if self._lock is None:
                raise UsageError(f"{self.path}: another run is writing to it", "wait for that one to finish")
            try:
                self._refuse_other_work()
                if not resume and self.records.has_ended():
                    raise UsageError(f"{self.path}: it already holds a dataset", _NEW_FOLDER_HINT)
                self._mark_unfinished()
                self._store_plan()
                self._take_stock(resume)
            except BaseException:
                self.release()
                raise

    def unit(self, index: int) -> Unit:
        return Unit(self.records, self.run, index, self._plan.unit_sizes[index], self._plan.suffix)

    def finish(self) -> list[Path]:
        """Puts the shards in place, once every unit is committed, and lets the folder go."""
        records = self.records
        with writing_to(self.path):
            _sync(records.units)
            places = records.shard_places(self._labels)
            for staged, place in places.items():
                staged.replace(place)
            _sync(records.folder)
            shutil.rmtree(records.work)
            (records.root / f"finished={len(places)},{self._plan.suffix.removeprefix('.')}").touch()
            _sync(records.root)
            for marker in records.markers():
                marker.unlink()
            _sync(records.folder)
        self.release()
        return self.shards()

    def stop_workers(self) -> None:
        """Makes this run's units fail at their next step."""
        with suppress(FileNotFoundError):
            self.run.rename(self.run.with_suffix(".stopped"))

    def release(self) -> None:
        """Lets the folder go. Unless it is finished, it stays marked, and keeps the units that are done."""
        if self._lock is not None and not self._lock.closed:
            # The next run clears whatever is left, and the error that led here matters more.
            with suppress(OSError):
                self.stop_workers()
                shutil.rmtree(self.run.with_suffix(".stopped"))
            self._lock.close()

    def discard(self) -> None:
        """Lets the folder go, with nothing of ours left in it. It does nothing after `finish`."""
        if self._lock is None or self._lock.closed:
            return
        with writing_to(self.path), self._lock:
            self.stop_workers()
            for shard in self.shards():
                shard.unlink(missing_ok=True)
            for marker in self.records.markers():
                marker.unlink()
            # In one step, so that no half of a plan is left to refuse the next run.
            with suppress(FileNotFoundError):
                self.records.plan.rename(self.run)
            shutil.rmtree(self.records.root)

    def _refuse_other_work(self) -> None:
        if not self.path.exists():
            return
        if not self.path.is_dir():
            raise UsageError(f"{self.path}: it is not a folder", _NEW_FOLDER_HINT)
        # Listed first: another run places shards only after it has made the records that explain them.
        names = {entry.name for entry in self.path.iterdir()} - _HARMLESS_NAMES
        if labels := self.records.labels():
            if difference := self._plan.difference_from(labels, self.records.input_stamps()):
                raise UsageError(f"{self.path}: {difference}", f"{_NEW_FOLDER_HINT}, or delete this one")
            if self.is_whole():
                return
            names -= {shard.name for shard in self.shards()}
        if self.records.root.name in names:
            names = {name for name in names if not name.startswith(f"{MARKER_STEM}.")}
            names.remove(self.records.root.name)
        if names:
            raise UsageError(f"{self.path}: it holds other things, such as {min(names)!r}", _NEW_FOLDER_HINT)

    def _mark_unfinished(self) -> None:
        records = self.records
        (records.root / VERSION).touch()
        records.staged.mkdir(parents=True, exist_ok=True)
        # First, as it frees the space that the rest may need.
        for stale in list(records.work.glob("run-*")):
            shutil.rmtree(stale.rename(self.run.with_suffix(".stopped")))
        (records.folder / f"{MARKER_STEM}{self._plan.suffix}").write_text(_MARKER_TEXT)
        _sync(records.folder)
        for ending in records.endings():
            ending.unlink()
        self.run.mkdir()

    def _store_plan(self) -> None:
        records = self.records
        if records.labels():
            return
        if records.units.exists():
            shutil.rmtree(records.units)
        records.inputs.write_text(json.dumps(dict(self._plan.inputs)))
        draft = self.run / "plan"
        draft.mkdir()
        for name, label in self._labels.items():
            (draft / f"{name}={label}").touch()
        _sync(draft)
        draft.rename(records.plan)
        _sync(records.root)

    def _take_stock(self, resume: bool) -> None:
        records = self.records
        records.units.mkdir(exist_ok=True)
        # Shards are numbered across units, so all go back before any unit is done again.
        for staged, place in records.shard_places(self._labels).items():
            with suppress(FileNotFoundError):
                place.replace(staged)
        _sync(records.folder)
        for unit in records.done_units().values():
            shards = [records.staged_shard(unit.unit, number) for number in range(unit.shards)]
            if not (
                resume and all(map(Path.exists, shards)) and unit.bytes == sum(map(os.path.getsize, shards))
            ):
                (records.units / unit.name).unlink()


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
