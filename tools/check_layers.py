"""Check that each layer under SOURCES/headrace includes only the layers below it, and nothing of Python's.

No two headers may declare one type or free function either, since the linker would silently take one
for both.

Usage: check_layers.py SOURCES
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include these, and whatever they may.
STANDS_ON = {
    "base": [],
    "codec": ["base"],
    "column": ["base"],
    "exec": ["base"],
    "io": ["exec"],
    "order": ["base"],
    "text": ["base"],
    "format": ["codec", "column"],
    "token": ["text", "column"],
    "dedup": ["text", "column"],
    "dataset": ["io", "format"],
    "loader": ["order", "dataset", "token", "dedup"],
    "job": ["order", "dataset", "token", "dedup"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')
DEFINITION = re.compile(
    r"^(?:namespace ([\w:]+) {|(?:class|struct|enum class) (\w+)[ :].*\s?{|\w[^(=\n]* (\w+\([^)]*\)))",
    re.MULTILINE,
)
PYTHON_HEADER = re.compile(r"(python[\d.]*/)?Python\.h|nanobind/|numpy/|pybind11/")


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, STANDS_ON[layer]))


def objection(layer: str, delimiter: str, header: str) -> str | None:
    if PYTHON_HEADER.match(header):
        return "the engine may not include Python's headers"
    if header.startswith("headrace/") and ".." not in header:
        included = header.split("/")[1]
        return None if included in reachable(layer) else f"{layer} may not include {included}"
    return 'write it as "headrace/<layer>/<file>"' if delimiter == '"' else None


def findings(engine: Path) -> Iterator[str]:
    for path in sorted([*engine.rglob("*.h"), *engine.rglob("*.cc")]):
        layer = path.relative_to(engine).parts[0]
        if layer not in STANDS_ON:
            yield f"{path}: {layer} is not a layer that {Path(__file__).name} knows"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            include = INCLUDE.match(line)
            if include and (reason := objection(layer, include[1], include[2])):
                yield f"{path}:{number}: {include[2]}: {reason}"


def clashes(engine: Path) -> Iterator[str]:
    homes: dict[str, Path] = {}
    for path in sorted(engine.rglob("*.h")):
        scope = ""
        for namespace, kind, function in DEFINITION.findall(path.read_text()):
            scope, name = namespace or scope, kind or function
            if name and (home := homes.setdefault(f"{scope}::{name}", path)) != path:
                yield f"{path}: {name} is defined in {home} too"


if __name__ == "__main__":
    root = Path(sys.argv[1]) / "headrace"
    sys.exit("\n".join([*findings(root), *clashes(root)]) or 0)
