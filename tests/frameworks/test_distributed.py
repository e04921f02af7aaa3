"""Real process groups on gloo: DDP, distributed checkpoints and meshes. And the same batches under JAX."""

import itertools
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
import torch._dynamo  # DDP imports it, and would in every rank.
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from numbered_rows import write_table
from ranks_of_torch import results_of_ranks, run_ranks
from servers import HOST
from torch.distributed.device_mesh import init_device_mesh

import headrace
from headrace import Feature, Stream, UsageError, World

# 2000 rows are 31 steps and a padded one, so a run crosses an epoch's end.
ROWS, STEPS, GLOBAL_BATCH, BATCH = 2000, 40, 64, 16
SAVED_STEP, KILLED_STEP = 25, 28
ORDER = {"global_batch_size": GLOBAL_BATCH, "shuffle": True, "seed": 5, "steps": STEPS, "last_batch": "pad"}


@pytest.fixture(scope="module")
def clicks(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("clicks"), np.random.default_rng(0)
    for part, ids in enumerate(np.split(np.arange(ROWS), 8)):
        a, b = random.normal(size=(2, len(ids)))
        table = pa.table(
            {"id": ids, "a": a, "b": b, "label": 3 * a - b, "user": [f"u{row % 9}" for row in ids]}
        )
        write_table(folder / f"{part}.parquet", table, [100, 150])
    return folder


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.users = torch.nn.Linear(2, 1), torch.nn.Embedding(16, 1)

    def forward(self, batch):
        return (self.linear(batch["dense"]) + self.users(batch["user"]))[:, 0]


def train(url, checkpoint, mode):
    """Each step's ids on this rank, and its loss."""
    torch.manual_seed(1 if mode == "resume" else 0)
    model = torch.nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
    columns = {
        "id": "id",
        "label": Feature("label", "float32"),
        "dense": Feature(["a", "b"], "float32"),
        "user": Feature("user", hash_buckets=16),
    }
    loader = headrace.Loader(url, BATCH, columns=columns, output="torch", **ORDER)
    saved = {"model": model.module, "data": loader}
    if mode == "resume":
        dcp.load(saved, checkpoint_id=checkpoint)
    size, batches, history = dist.get_world_size(), iter(loader), []
    while step := list(itertools.islice(batches, GLOBAL_BATCH // BATCH // size)):
        total = torch.zeros(())
        for batch in step:
            loss = ((model(batch) - batch["label"]) ** 2 * batch.is_real).sum() / GLOBAL_BATCH
            (loss * size).backward()
            total += loss.detach()
        optimizer.step()
        optimizer.zero_grad()
        dist.all_reduce(total)
        history.append(([row for batch in step for row in batch["id"][batch.is_real].tolist()], total.item()))
        if mode == "die" and len(history) == SAVED_STEP:
            dcp.save(saved, checkpoint_id=checkpoint)
        if mode == "die" and len(history) == KILLED_STEP:
            os.kill(os.getpid(), signal.SIGKILL)
    return history


def steps_of(histories):
    steps = list(zip(*histories, strict=True))
    return [[row for rows, _ in step for row in rows] for step in steps], [step[0][1] for step in steps]


def batches_of_jax(url):
    with socket.socket() as free:
        free.bind((HOST, 0))
        address = f"{HOST}:{free.getsockname()[1]}"
    command = [sys.executable, Path(__file__).with_name("jax_process.py"), address, url, json.dumps(ORDER)]
    processes = [subprocess.Popen([*command, str(rank)], stdout=subprocess.PIPE) for rank in range(2)]
    try:
        return [json.loads(process.communicate(timeout=80)[0].splitlines()[-1]) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_a_killed_run_resumes_on_other_worlds_and_jax_sees_the_same_batches(clicks, s3, tmp_path):
    url, checkpoint = s3.upload(clicks), tmp_path / "checkpoint"
    batches, losses = steps_of(results_of_ranks(2, train, url, checkpoint, "whole"))
    assert len(batches) == STEPS
    assert sorted(itertools.chain(*batches[:32])) == list(range(ROWS))
    assert losses[-1] < losses[0] / 5

    assert -signal.SIGKILL in run_ranks(2, train, url, checkpoint, "die")[0]
    for size in (1, 4):
        resumed_batches, resumed_losses = steps_of(results_of_ranks(size, train, url, checkpoint, "resume"))
        assert resumed_batches == batches[SAVED_STEP:]
        assert resumed_losses == pytest.approx(losses[SAVED_STEP:], rel=1e-5)

    first, second = batches_of_jax(url)
    assert [seen["data"]["world"] for seen in (first, second)] == [[0, 2], [1, 2]]
    placed = [sorted(a + b) for a, b in zip(first["data"]["batches"], second["data"]["batches"], strict=True)]
    assert [[row for _, row in batch] for batch in placed] == batches
    assert first["model"] == second["model"]
    assert [[row for _, row in batch] for batch in first["model"]["batches"]] == batches


def mix(folder, kind, proportion):
    dataset = headrace.open(folder, columns=["id"])
    source = dataset if kind == "counted" else dataset.where("id >= 0")
    streams = [Stream(source, proportion=proportion), Stream(source, proportion=1 - proportion)]
    return headrace.Loader(streams, 4, global_batch_size=16, shuffle=True, shuffle_window=8, epochs=None)


def take_steps(loader, steps):
    rows = [batch["id"].tolist() for batch in itertools.islice(loader, steps * 4 // loader.world.size)]
    return np.reshape(rows, (steps, -1))


def remix_and_save(folder, kind, checkpoint):
    before, after, unsaved = mix(folder, kind, 0.5), mix(folder, kind, 0.8), mix(folder, kind, 0.8)
    take_steps(before, 20)
    after.load_state_dict(before.state_dict(), remix=True)
    take_steps(after, 200)
    dcp.save({"data": after}, checkpoint_id=checkpoint)
    unsaved.load_state_dict(before.state_dict(), remix=True)
    return after.state_dict(), take_steps(unsaved, 210)[200:]


def load_and_go_on(folder, kind, checkpoint):
    loader = mix(folder, kind, 0.8)
    dcp.load({"data": loader}, checkpoint_id=checkpoint)
    return loader.state_dict(), take_steps(loader, 10)


@pytest.mark.parametrize("kind", ["counted", "scanned"])
def test_a_distributed_checkpoint_keeps_every_lane_and_change_of_mix(clicks, tmp_path, kind):
    def marks(states):
        return {key: value for state in states for key, value in state.items() if key.startswith("lane_")}

    saved, expected = zip(*results_of_ranks(2, remix_and_save, clicks, kind, tmp_path), strict=True)
    assert len(set(marks(saved).values()) - {""}) == (16 if kind == "scanned" else 0)
    for size in (1, 2, 4):
        loaded, rows = zip(*results_of_ranks(size, load_and_go_on, clicks, kind, tmp_path), strict=True)
        assert marks(loaded) == marks(saved)
        assert np.hstack(rows).tolist() == np.hstack(expected).tolist()


def worlds_of_meshes(early):
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("outer", "inner"))
    for axes, message in ((None, "has the axes"), ("missing", "not 'missing'")):
        with pytest.raises(UsageError, match=message):
            World.from_mesh(mesh, axes)
    with pytest.raises(UsageError, match="made for rank 0 of 1"):
        iter(early)
    worlds = [World.from_mesh(mesh, axes) for axes in ("outer", "inner", ["outer", "inner"])]
    assert World.from_mesh(mesh["outer"]) == worlds[0]
    loader = headrace.Loader(early.datasets[0], ROWS, world=worlds[0], shuffle=True)
    return worlds, next(iter(loader))["id"].tolist()


def test_tensor_parallel_peers_get_the_same_batches(clicks):
    worlds, rows = zip(*results_of_ranks(4, worlds_of_meshes, headrace.Loader(clicks, 1)), strict=True)
    assert list(worlds) == [
        [World(rank // 2, 2, 2), World(rank % 2, 2, 2), World(rank, 4, 4)] for rank in range(4)
    ]
    assert (rows[0], rows[2]) == (rows[1], rows[3])
    assert sorted(rows[0] + rows[2]) == list(range(ROWS))


def test_torchrun_gives_each_rank_its_rows_and_headrace_imports_no_framework(clicks, tmp_path):
    program = f"""
import json, pathlib, sys, headrace, headrace.maxtext
loader = headrace.Loader({str(clicks)!r}, 100, columns=["id"])
rows = [row for batch in loader for row in batch["id"].tolist()]
assert not {{"torch", "jax", "grain", "tensorflow", "transformers"}} & set(sys.modules)
pathlib.Path({str(tmp_path)!r}, f"{{loader.world.rank}}.json").write_text(json.dumps(rows))
"""

    def launch():
        from torch.distributed.run import main

        # They meet in a file, since torch's own store listens on every address.
        os.environ["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"
        meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={tmp_path}/store"]
        options = ["--nproc-per-node=2", f"--local-addr={HOST}", *meeting]
        main([*options, "--no-python", sys.executable, "-c", program])

    results_of_ranks(1, launch)
    rows = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    assert sorted(rows[0] + rows[1]) == list(range(ROWS))
