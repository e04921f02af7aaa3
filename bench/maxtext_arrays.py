"""Checks that the "maxtext" layout equals the arrays of MaxText's own Hugging Face pipeline.

Usage: python -m bench.maxtext_arrays --peers VENV --tokenizer FOLDER PARQUET_FILE...
bench/maxtext-requirements.txt says how to install MaxText.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import headrace

SHAPES = ((32, 2048), (8, 512), (3, 100))


def compare(file: Path, tokenizer: Path, python: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        shapes = [f"{rows}x{length}" for rows, length in SHAPES]
        command = [python, "-m", "bench.peers.maxtext_pipeline", file, tokenizer, folder, *shapes]
        subprocess.run(list(map(str, command)), check=True)
        verdicts = []
        for rows, length in SHAPES:
            theirs = np.load(f"{folder}/{rows}x{length}.npz")
            pack = headrace.Pack(tokenizer, length, method="first_fit", truncate=True, layout="maxtext")
            batches = list(headrace.Loader(file, rows, pack=pack, last_batch="pad"))
            ours = {name: np.stack([np.asarray(batch[name]) for batch in batches]) for name in batches[0]}
            different = [
                name
                for name in sorted({*ours, *theirs})
                if ours[name].dtype != theirs[name].dtype or not np.array_equal(ours[name], theirs[name])
            ]
            verdict = f"{', '.join(different)} differ" if different else f"all {len(ours)} arrays are equal"
            print(f"{file.name}, {len(batches)} batches of {rows} x {length}: {verdict}")
            verdicts.append(not different)
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--peers", type=Path, required=True, metavar="VENV", help="it has MaxText")
    parser.add_argument("--tokenizer", type=Path, required=True, help="a folder that transformers saved")
    given = parser.parse_args()
    verdicts = [compare(file, given.tokenizer, given.peers / "bin" / "python") for file in given.files]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
