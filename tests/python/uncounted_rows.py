"""Sources whose rows are not counted beforehand, and what a run of them delivered."""

import gzip

from documents import EOS

from headrace import Pack

PACK = Pack(None, 32, eos=EOS)


def write_lines(path, ids, filler=0):
    text = "".join(f'{{"id":{row},"filler":"{"x" * filler}"}}\n' for row in ids).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text, 1, mtime=0) if path.suffix == ".gz" else text)
    return path


def contents(steps):
    rows = [row for step in steps for row in step]
    return sorted(
        rows if isinstance(rows[0], int) else [token for row in rows for piece in row for token in piece]
    )
