"""Writes the inputs of bench/text_pipelines.py, each with the library that owns its format.

Usage: python -m bench.peers.text_files FOLDER MODEL. The folder has the documents, under parquet/.
"""

import gzip
import json
import sys
from importlib import import_module
from pathlib import Path

import pyarrow.parquet as pq


def write_formats(folder: Path) -> None:
    """In the layouts of TFDS and of C4."""
    tf, array_record = map(import_module, ("tensorflow", "array_record.python.array_record_module"))
    for name in ("tfrecord", "array_record", "json.gz"):
        (folder / name).mkdir(exist_ok=True)
    for path in sorted(folder.glob("parquet/*.parquet")):
        texts = [str(text) for text in pq.read_table(path)["text"].to_pylist()]
        lines = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
        # Zephon takes no other name.
        (folder / "json.gz" / f"{path.stem}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 6))
        writers = (
            tf.io.TFRecordWriter(f"{folder}/tfrecord/{path.stem}.tfrecord"),
            array_record.ArrayRecordWriter(f"{folder}/array_record/{path.stem}.array_record", "group_size:1"),
        )
        for text in texts:
            example = tf.train.Example()
            example.features.feature["text"].bytes_list.value.append(text.encode())
            for writer in writers:
                writer.write(example.SerializeToString())
        for writer in writers:
            writer.close()


def convert_model(model: Path, folder: Path) -> None:
    text = import_module("gigatoken._load.sentencepiece").sentencepiece_to_tokenizer_json(model.read_bytes())
    (folder / f"{model.name}.json").write_bytes(text.encode() if isinstance(text, str) else text)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    if not list(folder.glob("*.json")):
        write_formats(folder)
    convert_model(Path(sys.argv[2]), folder)
