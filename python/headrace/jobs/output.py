"""An output folder, which is never mistaken for a whole dataset before it is one.

Many files cannot appear at once, and the folder cannot be swapped in, since it may be a mount point. So
shards wait out of sight until all are written, and a marker stays until all are in place. Every step can be
cut short and taken again, and no record can outlast a power cut that what it vouches for does not. `records`
gives the layout.

`run_job` drives this for jobs. A writer that is handed its rows, and so cannot resume, uses it directly:

    output = Output.for_stream(open_store(out), "Writer", ".parquet")
    unit = output.unit(0)
    ... write to unit.next_shard(), once or more ...
    unit.commit(rows)
    shards = output.finish()    # or output.discard()
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import TYPE_CHECKING
from urllib.parse import quote

from headrace.errors import Error, StorageError, UsageError
from headrace.jobs.heartbeat import BEAT_PREFIX
from headrace.jobs.plan import Plan
from headrace.jobs.records import (
    DATA_MARK,
    LAST_LABEL,
    MARKER_STEM,
    RUNNING,
    VERSION,
    Records,
    Shards,
    is_mds,
)
from headrace.jobs.resuming import (
    first_labels,
    stage_settings,
    stage_weights,
    store_inputs,
    store_plan,
    take_stock,
)
from headrace.jobs.shard_index import mds_index
from headrace.jobs.stage import Task
from headrace.jobs.store import LOCK_NAME, Hold, OutputStore, writing_to
from headrace.jobs.unit import Unit
from headrace.jobs.vacancy import NEW_FOLDER_HINT, refuse_other_work

if TYPE_CHECKING:
    from headrace.jobs.brief_stages import BriefStage
    from headrace.jobs.stage_records import StageRecords

_MARKER_TEXT = b"This dataset is not finished. Run the command that writes it again.\n"


def complete_ending(records: Records) -> None:
    """Tidies up after a run that was killed with everything in place."""
    labels = records.labels() if records.markers() and records.endings() else None
    if labels and records.has_all_files(labels) and (hold := records.store.hold(records.root)):
        with closing(hold):
            _tidy(records, records.runs(), records.markers())


def _tidy(records: Records, runs: Iterable[PurePath], markers: Iterable[PurePath]) -> None:
    # Waiting workers still write to their run's folder.
    for run in runs:
        records.store.take_away(run)
    records.store.remove_folder(records.work)
    records.store.sync(records.root)
    records.store.remove(markers)
    records.store.sync(records.folder)


class Output:
    """One run's hold on a folder that is new, empty, or left by the same plan."""

    def __init__(self, store: OutputStore, plan: Plan, joined_run: PurePath | None = None) -> None:
        """Refuses a folder that holds anything else, unless it joins a run there. It changes nothing."""
        self.store = store
        self.path = store.name
        self.records = Records(store, has_data_folder=bool(plan.beside))
        self.run = joined_run or self.records.work / f"run-{os.urandom(8).hex()}"
        self.plan = plan
        self._hold: Hold | None = None
        self._is_ending = False
        self._marker = self.records.folder / f"{MARKER_STEM}{plan.suffix}"
        self.finished: Shards | None = None
        """Once this run has put them in place."""
        with writing_to(self.path):
            self.is_new = joined_run is None and refuse_other_work(self.records, self.plan)
            """Whether no other run has been in the folder, so that there is no record to read."""

    @classmethod
    def for_stream(cls, store: OutputStore, command: str, suffix: str) -> "Output":
        """Claims a folder for one unit that starts afresh. A finished output is refused."""
        output = cls(store, Plan(command, suffix, settings={}, unit_sizes=[0]))
        # Two such runs have one plan but different rows, so they must not stage to the same names.
        output.records.staged = output.run
        output.claim(resume=False)
        return output

    def is_whole(self) -> bool:
        return self.records.is_whole(self.plan.labels)

    def claim(self, *, resume: bool = True, is_brief: bool = False) -> None:
        """Keeps other runs out, marks the folder as unfinished, and forgets units whose shards are lost.

        A brief job stores no stages, if the folder is still new.
        """
        with writing_to(self.path):
            if self.plan.beside:
                self.store.make_folder(self.store.folder)
                self.store.touch([self.store.folder / DATA_MARK])
                self.store.sync(self.store.folder)
            self.store.make_folder(self.records.root)
            self._hold = self.store.hold(self.records.root)
            if self._hold is None:
                raise UsageError(f"{self.path}: another run is writing to it", "wait for that one to finish")
            try:
                self.is_new = self.is_new and self._enter_alone()
                if self.is_new:
                    self._start_afresh(stores_stages=bool(self.plan.stages) and not is_brief)
                    return
                refuse_other_work(self.records, self.plan)
                if not resume and self.records.has_ended():
                    raise UsageError(f"{self.path}: it already holds a dataset", NEW_FOLDER_HINT)
                self._mark_unfinished()
                store_plan(self.records, self.plan)
                take_stock(self.records, self.plan, resume=resume)
            except BaseException:
                self.release()
                raise

    def unit(
        self,
        index: int,
        task: Task | None = None,
        stage: "StageRecords | BriefStage | None" = None,
        *,
        writes_shards: bool = True,
    ) -> Unit:
        task = task or Task(self.plan.unit_sizes[index])
        return Unit(self.records, self.run, index, task, self.plan.suffix if writes_shards else None, stage)

    def expect_units(self, count: int) -> None:
        """Says how many the last of several stages has."""
        assert count > 0, "an empty output needs a unit too, for its schema"
        self.store.touch([self.records.root / f"units={count}"])
        self.store.sync(self.records.root)

    def lost_beside(self, files: Mapping[str, int]) -> set[str]:
        """Those of the units' files that are neither waiting nor in place, with their size."""
        records = self.records
        waiting = self.store.sizes(records.waiting_beside)
        return records.missing_beside(
            {
                name: size
                for name, size in files.items()
                if waiting.get(records.staged_beside(name).name) != size
            }
        )

    def place_beside(self, staged: Mapping[str, int], contents: Mapping[str, bytes]) -> None:
        """Puts the units' files in place, and the job's own. It comes just before `finish`."""
        if not staged and not contents:
            return
        records, store = self.records, self.store
        records.check_running(self.run)
        store.make_folder(records.beside)
        store.touch(records.beside / f"{quote(name, safe='')},{size}" for name, size in staged.items())
        store.sync(records.beside)
        places = {records.staged_beside(name): records.place_beside(name) for name in staged}
        for folder in {records.place_beside(name).parent for name in (*staged, *contents)} - {store.folder}:
            store.make_folder(folder)
        self._move_waiting(records.waiting_beside, places)
        for folder in {place.parent for place in places.values()}:
            store.sync(folder)
        store.do_all(lambda name: store.publish(records.place_beside(name), contents[name]), contents)

    def finish(self) -> list[Path | str]:
        """Puts the shards in place, once every unit is committed, and lets the folder go."""
        records, store = self.records, self.store
        with writing_to(self.path):
            records.check_running(self.run)
            store.sync(records.units)
            shards = records.shards(self.plan.labels)
            places = shards.places
            self._move_waiting(records.staged, shards.file_places)
            store.sync(records.folder)
            if records.labels() != self.plan.labels or not records.has_all_bytes(shards):
                raise StorageError(f"{self.path}: something else has changed it during the run", "run again")
            if is_mds(self.plan.labels):
                store.publish(records.mds_index, mds_index(records, places))
            self._is_ending = True
            store.touch([records.root / f"finished={len(places)},{self.plan.suffix.removeprefix('.')}"])
            store.sync(records.root)
            if self.is_new:
                _tidy(records, [], [self._marker])
            else:
                _tidy(records, [self.run], records.markers())
        self.finished = shards
        self.release()
        return [store.name_of(shard) for shard in places.values()]

    @contextmanager
    def naming_itself(self, advice: str = "") -> Iterator[None]:
        """A draft's place in the run's folder means nothing to the user, and is soon gone."""
        try:
            yield
        except StorageError as error:
            if not error.args[0].startswith(str(self.run)):
                raise
            cause = error.args[0].removeprefix(str(self.run)).partition(": ")[2]
            raise StorageError(f"{self.path}: {cause}", (error.hint or "put that right") + advice) from error

    def hand_over(self) -> None:
        """Lets the folder go, and leaves the run to workers that join it."""
        assert self._hold is not None
        self._hold.close()

    def stop_workers(self) -> None:
        """Makes this run's units fail at their next step."""
        # The next run clears whatever is left, and the error that led here matters more.
        with suppress(OSError, Error):
            self.store.take_away(self.run)

    def release(self) -> None:
        """Lets the folder go. Unless it is finished, it stays marked, and keeps the units that are done."""
        if self._hold is not None and not self._hold.closed:
            if self.finished is None:
                self.stop_workers()
            # A lock's file has no data to lose.
            with suppress(OSError):
                self._hold.close()

    def discard(self) -> None:
        """Lets the folder go, with nothing of ours left in it. It does nothing after `finish`."""
        if self._hold is None or self._hold.closed:
            return
        records, store = self.records, self.store
        with writing_to(self.path), closing(self._hold):
            self.stop_workers()
            # Where there is no lock, the folder may be another run's by now.
            has_other_ended = records.has_ended() and not self._is_ending
            if has_other_ended or any(map(records.is_running, set(records.runs()) - {self.run})):
                return
            # The disk may be full, and then removing matters more than marking or syncing.
            with suppress(OSError, Error):
                if not records.markers():
                    self._write_marker()
            store.remove(records.endings())
            self._remove_mds_index()
            store.remove(records.shards(self.plan.labels).file_places.values())
            with suppress(Error):
                store.sync(records.folder)
            store.remove(records.markers())
            store.remove([records.label(LAST_LABEL, self.plan.labels)])
            store.remove_folder(records.root)
            if self.plan.beside:
                if not store.names(records.folder):
                    store.remove_folder(records.folder)
                store.remove([store.folder / DATA_MARK])

    def _move_waiting(self, folder: PurePath, places: Mapping[PurePath, PurePath]) -> None:
        """A worker that was killed may have moved the others."""
        waiting = self.store.sizes(folder)
        self.store.move({file: place for file, place in places.items() if file.name in waiting}, waiting)

    def _remove_mds_index(self) -> None:
        if is_mds(self.plan.labels):
            self.store.remove([self.records.mds_index])

    def _enter_alone(self) -> bool:
        """Starts the run, unless another has been in the folder since it was found empty."""
        records, store = self.records, self.store

        def has_only(folder: PurePath, *ours: str) -> bool:
            return all(name in ours or name.startswith(BEAT_PREFIX) for name in store.names(folder))

        if not has_only(records.root, LOCK_NAME):
            return False
        self._begin_run()
        # Without a lock two runs may get here together. At least one then sees the other, or what it left.
        return has_only(records.work, self.run.name) and has_only(records.root, LOCK_NAME, records.work.name)

    def _start_afresh(self, *, stores_stages: bool) -> None:
        """Makes what `_mark_unfinished`, `store_plan` and `take_stock` would, and syncs each folder once."""
        records, store, plan = self.records, self.store, self.plan
        folders = [records.plan, records.units, records.index, records.staged]
        files = [records.root / VERSION, *first_labels(records, plan)]
        last_files = [records.label(LAST_LABEL, plan.labels)]
        if plan.stages:
            folders.append(records.waiting_beside)
        if stores_stages:
            folders.append(records.stages)
            files.append(stage_weights(records, plan))
            last_files.append(stage_settings(records, plan))
        store.add_folders(folders)
        steps: list[Callable[[], None]] = [
            self._write_marker,
            partial(store.touch, files),
            partial(store_inputs, records, plan),
        ]
        store.do_all(lambda step: step(), steps)
        for folder in {records.work, *(file.parent for file in files)}:
            store.sync(folder)
        store.touch(last_files)
        store.sync(records.plan)

    def _begin_run(self) -> None:
        self.store.add_folders([self.records.work], are_private=True)
        self.store.add_folders([self.run])
        self.store.touch([self.run / RUNNING])

    def _mark_unfinished(self) -> None:
        records, store = self.records, self.store
        store.touch([records.root / VERSION])
        # First, as it frees the space that the rest may need.
        for stale in records.runs():
            store.take_away(stale)
        self._write_marker()
        self._remove_mds_index()
        store.remove(records.endings())
        self._begin_run()
        store.sync(records.root)
        store.make_folder(records.staged)
        # Without a lock two runs may get here together. The later to look stops the other, or both stop.
        for rival in set(records.runs()) - {self.run}:
            store.take_away(rival)

    def _write_marker(self) -> None:
        self.store.write(self._marker, _MARKER_TEXT)
        # An empty one would pass for a shard of some formats.
        self.store.sync(self._marker)
        self.store.sync(self.records.folder)
