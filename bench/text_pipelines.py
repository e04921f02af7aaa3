"""Times 1000 shuffled batches of 32 x 2048 from raw text, beside datasets, Grain, tf.data and Zephon.

Each pipeline runs in a fresh process, from before its tokenizer is loaded to the last batch. Some of its
batches are then checked against the corpus. bench/text-requirements.txt lists the peers.
"""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown, texts
from bench.arguments import new_parser
from bench.peers.read_ahead import CORES
from bench.peers.text_loaders import ROWS, SEQUENCE, Ids, Job
from bench.streaming_peers import optional_minio
from tests.python.servers.minio import S3Endpoint

_log = logging.getLogger(__name__)

FORMATS = ("parquet", "array_record", "tfrecord", "json.gz")
FILES = 8
# The last tokens of a document, by which it is looked up.
ENDING = 16
# The other tokenizers differ from sentencepiece on a few documents.
PEERS_TOLERANCE = 0.02
# datasets would import each framework that it finds, in the timed part.
PEERS_ENVIRONMENT = {"USE_TF": "0", "USE_TORCH": "0", "HF_HUB_OFFLINE": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}


@dataclass(frozen=True)
class Contender:
    loader: str
    format: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return " ".join([self.loader, self.format, *(f"{key}={each}" for key, each in self.options.items())])


def contenders(is_remote: bool) -> Iterator[Contender]:
    yield from (Contender("headrace", format) for format in FORMATS)
    for format in ("parquet", "json.gz"):
        # For JSON, datasets passes options of s3fs, which obstore refuses.
        if format == "parquet" or not is_remote:
            yield Contender("datasets", format, {"tokenizer": "tokenizers", "threads": CORES})
        yield Contender("zephon", format, {"tokenizer": "tokenizers", "threads": CORES})
    # None of them comes with it, but it is the fastest tokenizer that one could give them.
    yield Contender("datasets", "parquet", {"tokenizer": "gigatoken", "threads": CORES})
    if not is_remote:  # Neither ArrayRecord nor TensorFlow reads S3.
        for workers in sorted({0, CORES // 2, CORES}):
            yield Contender("grain", "array_record", {"tokenizer": "sentencepiece", "workers": workers})
        yield Contender("tensorflow-text", "tfrecord")


class Corpus:
    """The documents in every format, and their ids."""

    def __init__(self, folder: Path, source: str | None, model: Path, peers_python: Path) -> None:
        self.folder = folder
        self._peers_python = peers_python
        self.converted_model = folder / f"{model.name}.json"
        if not (folder / "parquet").exists():
            self._write_parquet(source)
        if not self.converted_model.exists():
            self._run("bench.peers.text_files", folder, model)
        documents = pq.read_table(folder / "parquet")["text"]
        tokenizer = headrace.Tokenizer(model)
        assert tokenizer.eos_id is not None
        self.eos = tokenizer.eos_id
        self.bytes, self.documents, self.tokens = documents.nbytes, len(documents), len(documents)
        self._by_ending: defaultdict[bytes, list[Ids]] = defaultdict(list)
        chunks: Any = tokenizer.encode_batch(documents).chunks
        for chunk in chunks:
            self.tokens += len(chunk.values)
            for ids in np.split(chunk.values.to_numpy(), chunk.offsets.to_numpy()[1:-1]):
                self._by_ending[ids[-ENDING:].tobytes()].append(ids)

    def files(self, contender: Contender, ranks: int) -> Path:
        """A link to each file for each rank, so that a rank's share is as large as the corpus."""
        is_indexed = contender.loader == "zephon"
        links = self.folder / f"{contender.format}-{ranks}{'-indexed' * is_indexed}"
        if not links.exists():
            links.mkdir()
            for path in (self.folder / contender.format).iterdir():
                for copy in range(ranks):
                    (links / f"text-{copy:03}-{path.name}").hardlink_to(path)
            if is_indexed:
                kind = "parquet" if contender.format == "parquet" else "jsonl"
                self._run("zephon.build_index", kind, links)
        return links

    def _run(self, *arguments: str | Path) -> None:
        subprocess.run([self._peers_python, "-m", *arguments], stdout=sys.stderr, check=True)

    def wrong_share(self, sample: Ids) -> float:
        """Of the segments that end in EOS, those that are not the end of a document."""
        verdicts = []
        for tokens, segments, positions in zip(*sample, strict=True):
            for segment in range(1, segments.max() + 1):
                ids = tokens[segments == segment]
                if len(ids) > ENDING and ids[-1] == self.eos:
                    ids, candidates = ids[:-1], self._by_ending[ids[-ENDING - 1 : -1].tobytes()]
                    verdicts.append(
                        any(np.array_equal(document[-len(ids) :], ids) for document in candidates)
                        and np.array_equal(positions[segments == segment], np.arange(len(ids) + 1))
                    )
        return verdicts.count(False) / len(verdicts)

    def _write_parquet(self, source: str | None) -> None:
        if source is None:
            table = pa.table({"text": texts.web_like_documents()})
        else:
            table = pa.Table.from_batches(headrace.open(source, columns=["text"]).batches())
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self.folder))
        for number in range(FILES):
            rows = table[number * len(table) // FILES : (number + 1) * len(table) // FILES]
            pq.write_table(rows, draft / f"text-{number}.parquet", row_group_size=1000)
        draft.rename(self.folder / "parquet")


def upload(files: Path, server: S3Endpoint) -> str:
    bucket = files.parent.name
    server.filesystem().create_dir(bucket)
    last = f"{bucket}/{files.name}/{max(files.iterdir()).name}"
    if not server.filesystem().get_file_info(last).is_file:
        server.upload(files, f"{bucket}/{files.name}")
    return f"s3://{bucket}/{files.name}"


def measure(contender: Contender, corpus: Corpus, server: S3Endpoint | None, given: Any) -> dict[str, float]:
    is_ours = contender.loader == "headrace"
    # A cache of words is slow at first, which extrapolating would exaggerate.
    runs_in_full = is_ours or contender.options.get("tokenizer") == "gigatoken"
    files = corpus.files(contender, given.ranks)
    for path in (corpus.folder / contender.format).iterdir():
        path.read_bytes()  # Into the page cache.
    with tempfile.TemporaryDirectory(dir=corpus.folder) as scratch:
        job = Job(
            **asdict(contender),
            source=upload(files, server) if server else str(files),
            files=sorted(path.name for path in files.iterdir()),
            model=str(given.tokenizer),
            converted_model=str(corpus.converted_model),
            eos=corpus.eos,
            scratch=scratch,
            ranks=given.ranks,
            batches=given.batches,
            patience=np.inf if runs_in_full else given.patience,
        )
        environment = PEERS_ENVIRONMENT | {"HF_HOME": scratch}
        environment |= server.environment | {"AWS_ALLOW_HTTP": "true"} if server else {}
        python = sys.executable if is_ours else given.peers / "bin" / "python"
        command = [python, "-m", "bench.peers.text_loaders", json.dumps(asdict(job))]
        subprocess.run(command, env=os.environ | environment, check=True)
        figures: dict[str, float] = json.loads(Path(scratch, "figures.json").read_text())
        wrong = corpus.wrong_share(np.load(f"{scratch}/sample.npy"))
    if wrong > (0 if is_ours else PEERS_TOLERANCE):
        raise RuntimeError(f"{contender.label}: {wrong:.1%} of its documents are not the corpus's")
    _log.info("%s: %s", contender.label, figures)
    return figures


def report(results: dict[str, dict[str, float]], corpus: Corpus, batches: int) -> str:
    rows = [
        [
            label,
            f"{batches / each['cpu_seconds']:.0f}",
            f"{batches / each['seconds']:.0f}",
            f"{each['first_seconds']:.2f}",
            f"{each['peak_bytes'] / 1e6:.0f}",
            f"{each['padding']:.2%}",
            f"{each['timed_batches']:.0f}",
        ]
        for label, each in results.items()
    ]
    header = ["Pipeline", "Per CPU-second", "Per second", "First, s", "Peak MB", "Padding", "Timed batches"]
    passes = batches * ROWS * SEQUENCE / corpus.tokens
    return (
        f"{machine.hardware()}\n{corpus.documents:,} documents, {corpus.bytes / 1e6:.0f} MB, "
        f"{corpus.tokens:,} tokens. A run takes {passes:.2f} times that.\n\n" + markdown.table(header, rows)
    )


def main() -> None:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--peers", type=Path, required=True, metavar="VENV", help="the virtual environment that has them")
    add("--tokenizer", type=Path, required=True, metavar="FILE", help="a SentencePiece BPE model")
    add("--texts", metavar="SRC", help="a dataset with a text column (default: prose from Debian packages)")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="only pipelines whose label has one of these")
    add("--ranks", type=int, default=1, help="run as the first of this many, on as many times the data")
    add("--batches", type=int, default=1000)
    add("--patience", type=float, default=5, help="seconds after which a peer's run is extrapolated")
    add("--repeats", type=int, default=1, help="interleaved runs, of which the median counts")
    add("--minio", action="store_true", help="read from a private MinIO, with no cache or an empty one")
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    folder = given.data.absolute() / f"text-{Path(given.texts or 'prose').stem}"
    corpus = Corpus(folder, given.texts, given.tokenizer, given.peers / "bin" / "python")
    chosen = [each for each in contenders(given.minio) if any(text in each.label for text in given.only)]
    with optional_minio(folder / "minio" if given.minio else None) as server:
        rounds = [[measure(each, corpus, server, given) for each in chosen] for _ in range(given.repeats)]
    results = {
        contender.label: {name: median(run[name] for run in runs) for name in runs[0]}
        for contender, runs in zip(chosen, zip(*rounds, strict=True), strict=True)
    }
    print(report(results, corpus, given.batches))
    if given.json:
        given.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
