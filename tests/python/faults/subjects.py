"""What is run on failing storage. Each is tiny, since it runs twice for every operation that it makes."""

import gzip
import json
import logging
import os
import random
import re
import shutil
import tempfile
import uuid
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pyarrow.fs
from command_line import run
from duplicates import crawl, edited, new_words, write_jsonl
from fsspec.implementations.memory import MemoryFileSystem
from job_outputs import InlineExecutor, contents, table_of
from numbered_rows import SUFFIXES, numbered_table, write_numbered_folder
from tokenizers import Tokenizer, models, pre_tokenizers

import headrace
from headrace.jobs import conversion
from headrace.workload import Column, Workload

_RANDOM_TOKEN = re.compile("[0-9a-f]{8,}")
_JOURNAL = "headrace-cache-1/journal"


class Subject:
    """`run` may fail, and is then called again. After that, `result` must be a clean run's."""

    def __init__(self, root):
        self.root = root
        self.source = root / "source"
        self.temporary = root / "temporary"
        self.temporary.mkdir()
        # This process is the tests' own.
        tempfile.tempdir = str(self.temporary)
        os.environ["XDG_CACHE_HOME"] = str(root / "home")
        conversion._MOST_UNIT_SHARDS = 2
        logging.disable()

    def reset(self):
        """Forgets all runs."""

    def remains(self):
        """Equal for two failed runs only if running again would go the same way."""
        return object()

    def visible(self):
        """What a reader finds now, or None if it is refused."""


def restore(folder, files):
    """The reverse of `contents`."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, data in sorted(files.items()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if data is False else (folder / name).write_bytes(data)


def write_rows(folder, kind):
    """45 of them. `kind` is a suffix, or a writer's format. Each file of ".jsonl.gz" has a bad row too."""
    rows = [{"id": number, "text": f"row {number}"} for number in range(45)]
    if kind in SUFFIXES:
        write_numbered_folder(folder, kind, [[20, 10], [15]])
    elif kind == ".csv":
        restore(folder, {"rows.csv": b"id,text\n" + b"".join(b"%d,row\n" % row["id"] for row in rows)})
    elif kind == ".jsonl.gz":
        plain = contents(write_jsonl(folder, rows, files=2))
        restore(folder, {f"{name}.gz": gzip.compress(data + b"broken\n") for name, data in plain.items()})
    elif kind == ".jsonl":
        write_jsonl(folder, rows, files=2)
    else:
        with headrace.Writer(folder, format=kind, max_rows=30) as writer:
            writer.write([{"tokens": [row["id"]] * 3} for row in rows] if kind == "megatron" else rows)
    return folder


def write_tokenizer(folder):
    vocabulary = {letter: number for number, letter in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Tokenizer(models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(False)
    tokenizer.add_special_tokens(["<end>"])
    restore(
        folder,
        {"tokenizer.json": tokenizer.to_str().encode(), "tokenizer_config.json": b'{"eos_token": "<end>"}'},
    )
    return folder


class Loading(Subject):
    """After a failure, the same dataset and loader are used again, and go on from the loader's state."""

    def __init__(self, root, kind=".parquet", *, skip_bad=0, is_packed=False, **options):
        super().__init__(root)
        self.opening = {"source": write_rows(self.source, kind), "skip_bad": skip_bad, "cache": False}
        self._options = {"shuffle": True, "threads": 1, **options}
        if is_packed:
            self._options["pack"] = headrace.Pack(write_tokenizer(root / "tokenizer"), seq_len=16)
        self._loader = None

    def reset(self):
        if self._loader is not None:
            self._loader.close()
        self._dataset, self._loader, self._batches = None, None, []

    def dataset(self):
        if self._dataset is None:
            self._dataset = headrace.open(**self.opening)
        return self._dataset

    def run(self):
        if self._loader is None:
            self._loader = headrace.Loader(self.dataset(), 8, **self._options)
        else:
            self._loader.load_state_dict(self._loader.state_dict())
        for batch in self._loader:
            self._batches.append(pa.record_batch(batch).to_pydict())

    def result(self):
        return self._batches


class Taking(Loading):
    def run(self):
        dataset = self.dataset()
        self._batches = [len(dataset), dataset[3], pa.record_batch(dataset.take([44, 0, 25])).to_pydict()]


class Caching(Loading):
    """Only the cache is on the disk. It starts empty, or too small and with a journal due to be shortened."""

    def __init__(self, root, *, is_used):
        super().__init__(root)
        memory, name = MemoryFileSystem(), f"/{uuid.uuid4()}"
        memory.put(str(self.source), name, recursive=True)
        self.opening |= {"source": name, "filesystem": memory}
        self._limit = 40_000 if is_used else 1 << 20
        self._start, self._runs = {}, 0
        while is_used:
            self.reset()
            self.run()
            found = contents(self._cache)
            if len(found[_JOURNAL]) < len(self._start.get(_JOURNAL, b"")):
                break
            self._start = found

    def reset(self):
        super().reset()
        # A process remembers for a while that a cache's disk was full.
        self._runs += 1
        self._cache = self.root / "caches" / str(self._runs)
        restore(self._cache.parent, {f"{self._runs}/{name}": data for name, data in self._start.items()})
        for path in self._cache.parent.rglob("*"):
            path.chmod(0o700)
        self.opening["cache"] = headrace.Cache(self._cache, self._limit)

    def result(self):
        assert sum(path.stat().st_size for path in self._cache.rglob("*.bytes")) <= self._limit
        return super().result()


class Downloading(Loading):
    def __init__(self, root, bucket, kind, **options):
        super().__init__(root, kind, **options)
        self.opening["source"] = bucket.upload(self.source)

    def reset(self):
        super().reset()
        restore(self.root / "cache", {})
        self.opening["cache"] = headrace.Cache(self.root / "cache")


class Indexing(Subject):
    def __init__(self, root, *, is_beside):
        super().__init__(root)
        write_rows(self.source, ".jsonl")
        self.written = root / "written"
        self._out = None if is_beside else self.written / "new" / "index"
        self._files = set(self.source.iterdir())

    def _indexes(self):
        places = [*self.source.iterdir(), *self.written.rglob("*"), *(self.root / "home").rglob("*")]
        return [path for path in places if path.is_file() and path not in self._files]

    def reset(self):
        for path in self._indexes():
            path.unlink()
        restore(self.written, {})

    def run(self):
        headrace.index(self.source, out=self._out)

    def visible(self):
        found = [path.read_bytes() for path in self._indexes() if path.suffix != ".draft"]
        return found[0] if found else None

    def result(self):
        """If it cannot be stored beside the data, it is stored apart."""
        return {path.read_bytes() for path in self._indexes()}


class Job(Subject):
    """Its output lies in a folder that does not exist yet, on the disk or else at a URL."""

    def __init__(self, root, start, url=None):
        super().__init__(root)
        self.written = root / "written"
        self.out = url or self.written / "out"
        self._command = start(self)
        self._start = contents(self.written)

    def reset(self):
        restore(self.written, self._start)

    def run(self):
        self._summary = self._command()

    def files(self):
        return contents(self.written)

    def remains(self):
        return frozenset((_RANDOM_TOKEN.sub("", name), bool(data)) for name, data in self.files().items())

    def visible(self):
        with suppress(headrace.Error):
            return table_of(headrace.open(self.out, cache=False))
        return None

    def result(self):
        """A report has timings, so it need only be there."""
        files = {name: bool(data) if "/report." in name else data for name, data in self.files().items()}
        return files | {name: getattr(self._summary, name, 0) for name in ("rows", "skipped_rows")}


class RemoteJob(Job):
    """Without a bucket, its output lies in memory and only its input and temporary files can fail."""

    def __init__(self, root, bucket=None, *, start):
        memory = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(MemoryFileSystem()))
        self._filesystem = bucket.direct.filesystem() if bucket else memory
        self._folder = f"{bucket.name}/out" if bucket else "out"
        super().__init__(root, start, f"{'s3' if bucket else 'memory'}://{self._folder}")

    def reset(self):
        self._filesystem.delete_dir_contents(self._folder, missing_dir_ok=True)

    def files(self):
        selector = pyarrow.fs.FileSelector(self._folder, recursive=True, allow_not_found=True)
        paths = [info.path for info in self._filesystem.get_file_info(selector) if info.is_file]
        # A sign of life that could not be removed goes stale.
        paths = [path for path in paths if "alive-at=" not in path]
        return {path: self._filesystem.open_input_stream(path, compression=None).read() for path in paths}


def convert(job, **options):
    write_rows(job.source, ".parquet")
    return partial(headrace.convert, job.source, job.out, max_rows=20, **({"workers": 1} | options))


def repair(job):
    (command := convert(job, format="mds", columns=["id", "text"]))()
    (job.out / "part-00002.mds").unlink()
    return command


def convert_by_command(job):
    write_rows(job.source, ".parquet")

    def command():
        ran = run("convert", job.source, job.out)
        if ran.code:
            # The other hints are for what the command line did not expect.
            shown = re.fullmatch(
                "error: (.*)\nhint: (?!see |this is a bug|check the free space).*\n", ran.err
            )
            assert (ran.code, ran.out, bool(shown)) == (2, "", True), ran
            raise headrace.StorageError(shown[1])

    return command


def convert_by_worker(job):
    hand_over = convert(job, executor="external")

    def command():
        if hand_over().pending:
            headrace.work(job.out, name="only")

    return command


def tokenize(job):
    """Its input has bad rows, and its shards have companions."""
    write_rows(job.source, ".jsonl.gz")
    tokenizer = write_tokenizer(job.root / "tokenizer")
    options = {"tokenizer": tokenizer, "format": "megatron", "workers": 1}
    return lambda: headrace.tokenize(headrace.open(job.source, skip_bad=2), job.out, **options)


def datagen(job):
    workload = Workload("tiny", (Column("id", "int64"),), files=2, rows_per_file=10)
    return partial(headrace.datagen, workload, job.out, workers=1)


def write(job):
    def command():
        with headrace.Writer(job.out, max_rows=20, workers=1) as writer:
            writer.write(numbered_table(range(30)))

    def unless_whole():
        """A writer refuses a finished dataset, which it may leave if even its tidying fails."""
        try:
            command()
        except headrace.UsageError as error:
            if "already holds a dataset" not in str(error):
                raise

    return unless_whole


_SIGNING = {"bands": 2, "rows": 2, "save_index": True}


def dedup(job, unit_bytes="1MB", **options):
    """Without `unit_bytes`, so small a job keeps its stages in memory."""
    write_jsonl(job.source, crawl(count=24))
    options = {"workers": 1, "unit_bytes": unit_bytes} | _SIGNING | options
    return partial(headrace.dedup, job.source, job.out, **options)


def dedup_spilling(job):
    """Its texts are so alike that their cluster outgrows a unit's memory."""
    rng = random.Random(0)
    words = new_words(rng, 60)
    write_jsonl(job.source, [{"text": " ".join(edited(rng, words, 1))} for _ in range(8)])
    return partial(headrace.dedup, job.source, job.out, workers=1, bands=2, rows=2, shuffle_bytes=256)


def dedup_incrementally(job):
    earlier = job.root / "earlier"
    headrace.dedup(write_jsonl(job.root / "old", crawl(count=12)), earlier, **_SIGNING)
    return dedup(job, against=earlier)


def dedup_with_other_memory(job):
    command = dedup(job)
    with suppress(KeyboardInterrupt):
        command(shuffle_bytes=1000, executor=InlineExecutor(4))
    return command


class Asking(Job):
    def __init__(self, root):
        super().__init__(root, lambda job: convert(job)())
        self._command = partial(headrace.status, self.out)

    def result(self):
        return json.dumps(vars(self._summary), default=str)
