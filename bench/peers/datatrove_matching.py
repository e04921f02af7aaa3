"""Runs some workers of datatrove's second stage, for bench/many_files.py to trace. It needs no Headrace.

Usage: python -m bench.peers.datatrove_matching SIGNATURES OUT WORKERS RANK...
"""

import importlib
import sys
from importlib import metadata

if __name__ == "__main__":
    signatures, out, workers, *ranks = sys.argv[1:]
    stage = importlib.import_module("datatrove.pipeline.dedup.minhash").MinhashDedupBuckets(signatures, out)
    for rank in ranks:
        stage.run(rank=int(rank), world_size=int(workers))
    print(metadata.version("datatrove"))
