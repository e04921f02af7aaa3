"""The `peers` case of bench/dedup.py. It runs each of peers/dedup_pipelines.py, and checks what it wrote."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# The slow ones get a sample of this many bytes, and the rest get everything.
_SAMPLE_BYTES = {
    "fastsketchlsh": None,
    "rensa": None,
    "daft": 200_000_000,
    "marin-dupekit": 5_000_000,
    "datatrove": 3_000_000,
}
_MOST_DISAGREEMENT = 0.03


def peer_rows(python: str, source: Path, our_rate: float, our_share: float) -> Iterator[list[str]]:
    """`our_rate` is in bytes per CPU-second, and `our_share` is that of the documents that were removed."""
    for name, sample_bytes in _SAMPLE_BYTES.items():
        with tempfile.TemporaryDirectory(dir=source.parent) as folder:
            given = source if sample_bytes is None else _sample(source, Path(folder, "sample"), sample_bytes)
            out = Path(folder, "out")
            command = [python, "-m", "bench.peers.dedup_pipelines", name, str(given), str(out)]
            result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
            size = sum(file.stat().st_size for file in given.iterdir())
            written = (out / "data" if name == "datatrove" else out).iterdir()
            assert sum(file.read_bytes().count(b"\n") for file in written) == result["kept"]
        share, rate = 1 - result["kept"] / result["documents"], size / result["cpu_seconds"]
        assert sample_bytes or abs(share - our_share) < _MOST_DISAGREEMENT
        figures = [f"{size / 1e6:,.0f}", f"{share:.1%}", f"{rate / 1e6:.3g}", f"{our_rate / rate:,.1f}"]
        yield [f"{name} {result['version']}", *figures]


def _sample(source: Path, folder: Path, size: int) -> Path:
    folder.mkdir()
    for file in sorted(source.iterdir()):
        if file.stat().st_size > size:
            with file.open("rb") as lines:
                (folder / file.name).write_bytes(b"".join(lines.readlines(size + 1)))
            break
        size -= Path(shutil.copy(file, folder)).stat().st_size
    return folder
