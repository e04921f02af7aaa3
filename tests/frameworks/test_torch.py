"""Tensors, and loaders and datasets inside torch's DataLoaders."""

import copy
import gc
import io
import itertools

import numpy as np
import pyarrow as pa
import pytest
import torch
from numbered_rows import ALL_IDS, write_numbered_folder, write_table
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import headrace
from headrace import Feature, UsageError
from headrace.frameworks.torch_output import DeviceOutput

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*set_vital")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_numbered_folder(tmp_path_factory.mktemp("rows"), ".parquet")


@pytest.fixture(params=["counted", "scanned"])
def make_loader(request, folder):
    dataset = headrace.open(folder)
    source = dataset if request.param == "counted" else dataset.where("id >= 0")
    return lambda **options: headrace.Loader(
        source, 150, shuffle=True, output="torch", fill_null=0, **options
    )


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def test_tensors_are_the_engines_memory_and_outlast_it(folder):
    (batch,) = headrace.Loader(folder, 2000, columns=["id", "tokens"])
    tensors = headrace.TensorBatch.of(torch.from_numpy, batch)
    assert tensors["id"].data_ptr() == batch["id"].ctypes.data
    assert tensors["tokens"].values.data_ptr() == batch["tokens"].values.buffers()[1].address
    del batch
    gc.collect()
    assert tensors["id"].tolist() == ALL_IDS


def test_each_type_has_its_tensor(tmp_path):
    table = pa.table(
        {
            "flag": [True, False, True],
            "half": np.arange(3, dtype=np.float16),
            "day": pa.array([1, 2, 3], pa.date32()),
            "time": pa.array([4, 5, 6], pa.timestamp("us", "UTC")),
            "pairs": pa.array([[[1, 2]], [], [[3, 4], [5, 6]]], pa.list_(pa.list_(pa.uint16(), 2))),
            "text": ["a", None, "c"],
        }
    )
    (batch,) = headrace.Loader(write_table(tmp_path / "a.arrow", table), 4, output="torch", last_batch="pad")
    dtypes = [batch[name].dtype for name in ("flag", "half", "day", "time")]
    assert dtypes == [torch.bool, torch.float16, torch.int32, torch.int64]
    assert batch["time"].tolist() == [4, 5, 6, 0]
    assert batch["pairs"].values.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert batch["pairs"].offsets.tolist() == [0, 1, 1, 3, 3]
    assert batch["text"].to_pylist() == ["a", None, "c", ""]
    assert (batch.num_rows, batch.is_real.tolist()) == (4, [True, True, True, False])


def test_a_null_stops_the_loop_before_its_batch_counts_as_delivered(folder):
    loader = headrace.Loader(folder, 100, output="torch")
    with pytest.raises(UsageError, match="'price' holds a null") as caught:
        next(iter(loader))
    assert "fill_null" in caught.value.hint
    assert loader.state_dict()["step"] == 0


def test_an_embedding_bag_takes_ragged_lists(folder):
    bag = torch.nn.EmbeddingBag.from_pretrained(
        torch.arange(2000.0)[:, None], mode="sum", include_last_offset=True
    )
    columns = {"id": Feature("id", torch.float32), "tokens": "tokens"}
    for batch in headrace.Loader(folder, 64, columns=columns, shuffle=True, output="torch"):
        assert torch.equal(bag(*batch["tokens"])[:, 0], batch["id"] * (batch["id"] % 4))


@pytest.mark.parametrize(("workers", "is_persistent"), [(0, False), (1, False), (3, False), (2, True)])
def test_a_data_loader_gives_the_same_epochs(make_loader, workers, is_persistent):
    alone, inner = make_loader(), make_loader()
    wrapped = DataLoader(inner, batch_size=None, num_workers=workers, persistent_workers=is_persistent)
    assert len(wrapped) == len(alone)
    first, second = ids(wrapped), ids(wrapped)
    assert [first, second] == [ids(alone), ids(alone)]
    assert first != second
    for loader in (alone, inner):
        loader.set_epoch(7)
    assert next(iter(wrapped))["id"].tolist() == next(iter(alone))["id"].tolist()
    assert ids(wrapped) == ids(alone)
    assert ids(inner) == ids(alone)


def test_a_spawned_worker_goes_on_from_a_loaded_state(folder):
    streams = [
        headrace.Stream(folder, name="a"),
        headrace.Stream(headrace.open(folder).where("id < 500"), name="b"),
    ]
    options = {"columns": {"id": "id", "text": "text", "bag": Feature("tokens")}, "output": "torch"}
    alone, inner = (headrace.Loader(streams, 150, shuffle=True, **options) for _ in range(2))
    batches = iter(alone)
    next(batches)
    inner.load_state_dict(alone.state_dict())
    wrapped = DataLoader(
        inner, batch_size=None, num_workers=1, multiprocessing_context="spawn", persistent_workers=True
    )
    assert ids(wrapped) == ids(batches)
    for loader in (alone, inner):
        loader.set_epoch(4)
    for batch, expected in zip(wrapped, alone, strict=True):
        assert batch["text"] == expected["text"]
        assert batch["text"].get_total_buffer_size() < 3000
        assert torch.equal(batch["bag"].values, expected["bag"].values)
        assert torch.equal(batch.is_real, expected.is_real)


def test_numpy_batches_keep_their_masks_in_a_data_loader(folder):
    wrapped = DataLoader(headrace.Loader(folder, 2000), batch_size=None, num_workers=1)
    (batch,) = wrapped
    assert batch["price"].mask.tolist() == [row % 7 == 3 for row in ALL_IDS]


def test_a_state_that_a_worker_has_outrun_is_not_given(make_loader):
    loader = make_loader()
    next(iter(DataLoader(loader, batch_size=None, num_workers=1)))
    with pytest.raises(UsageError, match="only the DataLoader knows"):
        loader.state_dict()


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("taken", [3, 7, 8])
def test_a_stateful_data_loader_resumes(make_loader, workers, taken):
    def wrap():
        return StatefulDataLoader(make_loader(transform=dict), batch_size=None, num_workers=workers)

    alone, first, second = make_loader(), wrap(), wrap()
    expected = ids(alone) + ids(alone) + ids(alone)
    assert len(expected) == 21
    seen = ids(itertools.islice(first, taken))
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    seen += ids(second) + ids(second)
    assert seen == expected[: 21 if taken > 7 else 14]


def test_a_dataset_is_a_map_style_dataset(folder):
    dataset = headrace.open(folder, columns=["id", "text"])
    batches = list(DataLoader(dataset, batch_size=300, shuffle=True, num_workers=2))
    assert sorted(itertools.chain(*ids(batches))) == ALL_IDS
    assert batches[0]["text"] == [f"row {row}" for row in batches[0]["id"].tolist()]


def test_a_batch_is_sent_in_aligned_blocks_of_independent_tensors(folder):
    kept = next(iter(headrace.Loader(folder, 33, output="torch", fill_null=0)))
    kept["grid"] = kept["id"].repeat(3, 1)
    kept.is_real[5] = False
    sent, _ = DeviceOutput(torch.device("cpu")).send(kept)
    assert sent.pop("text") is kept.pop("text")
    assert sent.is_real is not kept.is_real
    assert torch.equal(sent.is_real, kept.is_real)
    torch.testing.assert_close(dict(sent), dict(kept))
    for tensor in (sent["id"], sent["grid"], sent["tokens"].offsets):
        assert tensor.untyped_storage().data_ptr() == sent["id"].data_ptr()
        assert tensor.storage_offset() * tensor.itemsize % 256 == 0
    weight = torch.ones(33, requires_grad=True)
    loss = (weight * sent["id"]).sum()
    sent["grid"].add_(1)
    loss.backward()
    assert torch.equal(weight.grad, kept["id"].float())
    torch.save(dict(sent), io.BytesIO())


def test_tensors_are_sent_as_torch_would_copy_them():
    images = torch.arange(120.0).reshape(2, 4, 5, 3)
    tensors = [
        *(
            images.permute(0, 3, 1, 2),
            images[:, ::2].mT,
            images[1],
            images[:0],
            images[:1].expand(4, 4, 5, 3),
        ),
        *(
            images.sum(),
            images > 9,
            images.bfloat16(),
            images.to(torch.uint16),
            images.clone().requires_grad_(),
        ),
        *(torch.fft.fft(images).conj(), torch.tensor(2j).conj().imag),
    ]
    output = DeviceOutput(torch.device("cpu"))
    sent = output.send({"nested": [tuple(tensors)]})[0]["nested"][0]
    torch.testing.assert_close(sent, [tensor.clone() for tensor in tensors], check_stride=True)
    with pytest.raises(UsageError, match="sparse_coo cannot be sent"):
        output.send(images.to_sparse())


def test_tensors_cross_from_a_transforms_process_as_they_were(make_loader):
    torch.ones(2**20).sum()  # This starts threads that a fork does not have.

    def tensors(batch):
        images = torch.arange(2.0**18).reshape(4, 128, 128, 4) + batch["id"][0]
        odd = [
            images[::2, 0],
            images.sum(),
            images[:0],
            images > 9,
            images.bfloat16(),
            torch.eye(2).to_sparse(),
        ]
        return batch, images.permute(0, 3, 1, 2), odd

    pairs = zip(
        make_loader(transform=tensors, transform_processes=2), make_loader(transform=tensors), strict=True
    )
    for (batch, images, odd), expected in list(pairs):
        torch.testing.assert_close((batch["id"], batch["tokens"]), (expected[0]["id"], expected[0]["tokens"]))
        assert (type(batch), batch.num_rows) == (type(expected[0]), expected[0].num_rows)
        torch.testing.assert_close(images, expected[1], check_stride=True)
        torch.testing.assert_close(odd, expected[2])


def test_torchs_own_generator_follows_the_batch_in_a_transforms_process(make_loader):
    one, three = (
        list(make_loader(transform=lambda _: torch.rand(()).item(), transform_processes=count))
        for count in (1, 3)
    )
    assert one == three
    assert len(set(one)) == len(one)


@pytest.mark.parametrize("processes", [None, 2])
def test_sending_runs_ahead_of_the_state(make_loader, processes):
    loader = make_loader(
        device="meta",
        transform=lambda batch, rng: (batch, torch.tensor(rng.random())),
        transform_processes=processes,
    )
    batches = iter(loader)
    batch, drawn = next(batches)
    assert {tensor.device.type for tensor in (batch["id"], *batch["tokens"], batch.is_real, drawn)} == {
        "meta"
    }
    assert loader.state_dict()["step"] == 1
    assert sum(batch.num_rows for batch, _ in batches) == len(ALL_IDS) - 150


@pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU")
def test_a_missing_gpu_is_named_at_the_start(make_loader):
    with pytest.raises(UsageError, match="no CUDA device"):
        make_loader(device="cuda")


def test_a_file_that_is_cut_under_a_worker_is_an_error(tmp_path):
    """A worker installs a handler for bus errors, which would end it."""
    path = write_table(tmp_path / "rows.arrow", pa.table({"id": np.arange(1 << 21)}), [1 << 16] * 32)
    loader = headrace.Loader(path, 1 << 16, io="mmap", shuffle=True, epochs=None, output="torch")
    batches = iter(DataLoader(loader, batch_size=None, num_workers=1))
    next(batches)
    path.write_bytes(b"")
    with pytest.raises(headrace.StorageError, match=r"rows\.arrow") as caught:
        list(batches)
    assert "\nOriginal Traceback" in str(caught.value)
