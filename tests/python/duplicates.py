"""Texts with known similarities, and ways to look at what `dedup` made of them."""

import json
import random
import re
import string

import pyarrow as pa
import pyarrow.parquet as pq

import headrace

# Dozens of units, each of which spills, and a union-find of several ranges.
OUT_OF_CORE = {"unit_bytes": 30_000, "shuffle_bytes": 4000}


def new_words(rng, count):
    return ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 9))) for _ in range(count)]


def edited(rng, words, changes):
    words = list(words)
    for place in rng.sample(range(len(words)), changes):
        (words[place],) = new_words(rng, 1)
    return words


def crawl(seed=0, count=900):
    """Rows with fresh texts, copies, and edits of copies, which form chains."""
    rng, texts = random.Random(seed), []
    for _ in range(count):
        is_fresh = len(texts) < 10 or rng.random() < 0.5
        texts.append(
            new_words(rng, 60) if is_fresh else edited(rng, rng.choice(texts), rng.choice([0, 1, 1, 2]))
        )
    return [{"id": n, "text": " ".join(words), "score": rng.randrange(5)} for n, words in enumerate(texts)]


def write_jsonl(folder, rows, files=1):
    folder.mkdir(exist_ok=True)
    step = -(-len(rows) // files)
    for number in range(files):
        lines = (
            json.dumps(row, ensure_ascii=False) + "\n" for row in rows[number * step : (number + 1) * step]
        )
        (folder / f"{number:02}.jsonl").write_text("".join(lines))
    return folder


def jaccard(first, second, ngram=5):
    def shingles(text):
        words = re.findall(r"[^\W_]+", text.casefold())
        return {tuple(words[n : n + ngram]) for n in range(max(len(words) - ngram + 1, 1))}

    a, b = shingles(first), shingles(second)
    return len(a & b) / len(a | b)


def rows_of(source):
    return [row for batch in headrace.open(source).batches() for row in batch.to_pylist()]


def ids_of(source):
    return [row["id"] for row in rows_of(source)]


def removals(out):
    return pq.read_table(out / "removed").to_pylist()


def summary(out):
    return json.loads((out / "summary.json").read_text())


def keepers_among(folder, texts, **options):
    """From the place of each removed text to that of its keeper."""
    folder.mkdir(exist_ok=True)
    run = len(list(folder.iterdir()))
    columns = texts if isinstance(texts, dict) else {"text": texts}
    pq.write_table(pa.table(columns), source := folder / f"{run}.parquet")
    headrace.dedup(source, out := folder / f"{run}-out", **options)
    return {removal["row"]: removal["keeper_row"] for removal in removals(out)}
