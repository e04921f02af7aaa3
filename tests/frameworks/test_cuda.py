"""Skipped without a GPU. The test of JAX also needs JAX_PLATFORMS=cuda."""

import itertools
import os

import numpy as np
import pytest
import torch

import headrace

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

ROWS, BATCH = 40_000, 250
BUSY_CYCLES = 5_000_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    ids = np.arange(ROWS)
    columns = {
        "id": ids,
        "odd": ids % 2 == 1,
        "grid": np.repeat(ids, 600).reshape(ROWS, 20, 30).astype("float32"),
        "history": [[row] * (row % 4) for row in range(ROWS)],
    }
    with headrace.Writer(tmp_path_factory.mktemp("rows")) as writer:
        writer.write(columns)
    return writer.files[0].parent


def make_loader(folder, **options):
    return headrace.Loader(folder, BATCH, shuffle=True, output="torch", **options)


def test_batches_on_a_gpu_equal_those_on_the_cpu(folder):
    for sent, kept in zip(make_loader(folder, device="cuda"), make_loader(folder), strict=True):
        assert all(tensor.is_cuda for tensor in (sent["id"], sent["grid"], *sent["history"], sent.is_real))
        torch.testing.assert_close(dict(sent), dict(kept), check_device=False)


@pytest.mark.parametrize("has_own_stream", [False, True])
def test_a_block_is_not_reused_while_kernels_wait_to_read_it(folder, has_own_stream):
    sums = []
    with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
        for batch in make_loader(folder, device="cuda"):
            torch.cuda._sleep(BUSY_CYCLES)
            sums.append(batch["grid"].sum(dtype=torch.float64))
    torch.cuda.synchronize()
    assert [total.item() for total in sums] == [
        600 * batch["id"].sum().item() for batch in make_loader(folder)
    ]


def test_each_type_takes_one_pinned_transfer_beside_the_step(folder):
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        for _ in make_loader(folder, device="cuda"):
            torch.cuda._sleep(BUSY_CYCLES)
        torch.cuda.synchronize()
    events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    copies = [event for event in events if "Memcpy" in event.name]
    assert [copy.name for copy in copies] == ["Memcpy HtoD (Pinned -> Device)"] * (3 * ROWS // BATCH)
    step_streams = {event.device_resource_id for event in events if "spin" in event.name}
    assert len(step_streams) == 1
    assert step_streams.isdisjoint(copy.device_resource_id for copy in copies)


def test_pinned_and_device_blocks_are_recycled(folder):
    def allocations():
        return np.array(
            [torch.cuda.host_memory_stats()["num_host_alloc"], torch.cuda.memory_stats()["num_device_alloc"]]
        )

    batches = iter(make_loader(folder, device="cuda", epochs=None))
    for step, batch in enumerate(itertools.islice(batches, 1000)):
        batch["id"].sum().item()
        if step == 100:
            settled = allocations()
    assert (allocations() - settled).max() < 10


def test_a_transform_may_return_tensors_of_either_device(folder):
    def transform(batch):
        return batch["id"].bfloat16(), batch["id"].cuda() + 1

    for (narrow, raised), kept in zip(
        make_loader(folder, device="cuda", transform=transform), make_loader(folder), strict=True
    ):
        assert torch.equal(narrow, kept["id"].bfloat16().cuda())
        assert torch.equal(raised, kept["id"].cuda() + 1)


@pytest.mark.parametrize("has_own_stream", [False, True])
def test_a_transforms_kernels_are_ordered_with_the_loops(folder, has_own_stream):
    def transform(batch):
        ids = batch["id"].cuda() + one
        torch.cuda._sleep(BUSY_CYCLES // 2)
        return ids + one

    sums = []
    with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
        one = torch.zeros((), dtype=torch.int64, device="cuda")
        torch.cuda._sleep(100 * BUSY_CYCLES)
        one += 1
        for ids in make_loader(folder, device="cuda", transform=transform):
            sums.append(ids.sum())
            torch.cuda._sleep(2 * BUSY_CYCLES)
            sums.append(ids.sum())
    torch.cuda.synchronize()
    expected = [(batch["id"] + 2).sum().item() for batch in make_loader(folder) for _ in range(2)]
    assert [total.item() for total in sums] == expected


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("processes", [None, 2])
def test_large_results_keep_their_layout(folder, processes):
    def transform(batch):
        return batch["grid"][..., None].repeat(1, 4, 4, 3).permute(0, 3, 1, 2)

    torch.ones(1, device="cuda")
    loader = make_loader(folder, steps=8, device="cuda", transform=transform, transform_processes=processes)
    for images, kept in zip(loader, make_loader(folder, steps=8), strict=True):
        assert images.is_contiguous(memory_format=torch.channels_last)
        assert torch.equal(images.cpu(), transform(kept))


def test_a_gpu_that_is_not_there_is_named_at_the_start(folder):
    count = torch.cuda.device_count()
    with pytest.raises(headrace.UsageError, match=f"finds {count} CUDA device"):
        make_loader(folder, device=count)


def test_a_run_on_a_gpu_resumes_from_what_was_received(folder):
    first = make_loader(folder, device="cuda")
    batches = iter(first)
    ids = [next(batches)["id"] for _ in range(7)]
    second = make_loader(folder, device="cuda")
    second.load_state_dict(first.state_dict())
    ids += [batch["id"] for batch in second]
    assert torch.cat(ids).tolist() == torch.cat([batch["id"] for batch in make_loader(folder)]).tolist()


@pytest.mark.skipif(os.environ.get("JAX_PLATFORMS") != "cuda", reason="JAX is on the CPU")
def test_jax_arrays_reach_a_gpu(folder):
    import jax

    sharding = jax.NamedSharding(jax.make_mesh((1,), ("data",)), jax.P("data"))
    loader = headrace.Loader(folder, BATCH, columns=["grid"], shuffle=True, output="jax", device=sharding)
    for sent, kept in zip(loader, make_loader(folder), strict=True):
        assert sent["grid"].device.mesh.devices[0].platform == "gpu"
        np.testing.assert_array_equal(sent["grid"], kept["grid"])
