"""Write English, code and CJK text from Debian packages into FOLDER, as Parquet files with a `text` column.

Usage: python -m bench.texts FOLDER. It needs apt-get and dpkg, but not root.

Repeats would flatter a cache of words, so no line of prose and no file of code occurs twice.
"""

import gzip
import html
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

ENGLISH = {"anarchism": "*.html", "dict-foldoc": "*.dz", "dict-gcide": "*.dz", "python3.11-doc": "*.html"}
CODE = {
    "libpython3.11-stdlib": "*.py",
    "libstdc++-12-dev": "*.h",
    "libeigen3-dev": "*.h",
    "golang-1.19-src": "*.go",
}
CJK = {
    "debian-handbook": "*.html",
    "fortunes-zh": "chinese",
    "libreoffice-help-ja": "*.html",
    "libreoffice-help-ko": "*.html",
    "libreoffice-help-zh-cn": "*.html",
    "manpages-ja": "*.gz",
    "manpages-zh": "*.gz",
}
# Mostly English, and as much as can be had of it.
PROSE = ENGLISH | {
    "debian-handbook": "*.html",
    "dict-jargon": "*.dz",
    "dict-wn": "*.dz",
    "linux-doc-6.1": "*.rst.gz",
    "manpages-de": "*.gz",
    "manpages-fr": "*.gz",
    "perl-doc": "*.pod",
    "postgresql-doc-15": "*.html",
    "python-django-doc": "*.html",
    "r-doc-html": "*.html",
}
DOCUMENT_CHARACTERS = 2000
# The logarithm of the length of C4's documents has about this mean and deviation.
C4_LOG_LENGTH = (7.1, 1.1)
LARGEST_SOURCE_FILE = 50_000  # Larger ones are mostly generated tables.

_TAG = re.compile(r"<[^>]*>")
_CJK_CHARACTER = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")


def files(packages: dict[str, str]) -> Iterator[str]:
    for package, pattern in packages.items():
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["apt-get", "-qq", "download", package], cwd=folder, check=True)
            subprocess.run(["dpkg", "-x", *Path(folder).glob("*.deb"), folder], check=True)
            for path in sorted(Path(folder).rglob(pattern)):
                if path.is_symlink() or path.is_dir():
                    continue
                content = (
                    gzip.decompress(path.read_bytes()) if path.suffix in (".gz", ".dz") else path.read_bytes()
                )
                text = content.decode(errors="ignore")
                yield html.unescape(_TAG.sub("", text)) if path.suffix == ".html" else text


def distinct_lines(packages: dict[str, str]) -> Iterable[str]:
    return dict.fromkeys(" ".join(line.split()) for text in files(packages) for line in text.splitlines())


def documents(lines: Iterable[str], lengths: Iterator[float] | None = None) -> Iterator[str]:
    lengths = lengths or repeat(DOCUMENT_CHARACTERS)
    document, length = "", next(lengths)
    for line in lines:
        document += f"{line}\n"
        if len(document) >= length:
            yield document
            document, length = "", next(lengths)


def web_like_documents() -> list[str]:
    """Prose in documents as long as C4's, and like them in no order."""
    random = Random(0)
    texts = list(documents(distinct_lines(PROSE), iter(lambda: random.lognormvariate(*C4_LOG_LENGTH), None)))
    random.shuffle(texts)
    return texts


def write(path: Path, texts: Iterable[str]) -> None:
    table = pa.table({"text": list(texts)})
    pq.write_table(table, path)
    print(f"{path}: {table.num_rows} documents, {table.nbytes / 1e6:.0f} MB")


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write(folder / "english.parquet", documents(distinct_lines(ENGLISH)))
    write(
        folder / "code.parquet",
        dict.fromkeys(text for text in files(CODE) if len(text) <= LARGEST_SOURCE_FILE),
    )
    mostly_cjk = (line for line in distinct_lines(CJK) if 3 * len(_CJK_CHARACTER.findall(line)) > len(line))
    write(folder / "cjk.parquet", documents(mostly_cjk))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
