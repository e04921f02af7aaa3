"""Process groups of forked ranks, which spares each one importing torch."""

import multiprocessing
import os
import pickle
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist

PATIENCE_SECONDS = 60


def run_ranks(size, function, *arguments):
    """Each rank's exit code and result. The result of one that died is None."""
    context = multiprocessing.get_context("fork")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ranks = [
            context.Process(target=_run, args=(rank, size, folder, function, arguments))
            for rank in range(size)
        ]
        try:
            for rank in ranks:
                rank.start()
            for rank in ranks:
                rank.join(PATIENCE_SECONDS)
        finally:
            for rank in ranks:
                rank.kill()
        results = [folder / str(rank) for rank in range(size)]
        return [rank.exitcode for rank in ranks], [
            pickle.loads(path.read_bytes()) if path.exists() else None for path in results
        ]


def results_of_ranks(size, function, *arguments):
    codes, results = run_ranks(size, function, *arguments)
    assert codes == [0] * size
    return results


def _run(rank, size, folder, function, arguments):
    os.environ.update(
        RANK=str(rank), WORLD_SIZE=str(size), LOCAL_WORLD_SIZE=str(size), GLOO_SOCKET_IFNAME="lo"
    )
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=size)
    (folder / str(rank)).write_bytes(pickle.dumps(function(*arguments)))
    dist.barrier()
    dist.destroy_process_group()
