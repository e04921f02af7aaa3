"""Writes docs/api.md from the docstrings, and docs/options.md from the commands' parsers."""

import argparse
import ast
import inspect
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import headrace
from headrace.cli import make_parser

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- `make docs` writes this page from the code. -->"
# In this order. Any other public name is a command's function or its result.
SECTIONS = {
    "Reading": "open Dataset Loader Stream World Cache Feature Pack Tokenizer",
    "Batches": "Batch TensorBatch Ragged Digest",
    "Writing": "Writer",
    "Errors": "Error UsageError StorageError CorruptError UnsupportedError",
}
# Members that only the package itself calls, and those of any mapping.
INTERNAL = {"native", "of", "require_no_steps", "with_full_schema", "stored_rows"}
INTERNAL |= {"arguments_to_reopen", "sbatch_options", "memory_bytes", "with_memory", "log_folder"}
INTERNAL |= {"get", "keys", "items", "values"}


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header, rows = list(header), list(rows)
    lines = [f"| {' | '.join(map(as_cell, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if rows else ""


def as_cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")


def page(parts: Iterable[str]) -> str:
    return "\n\n".join([NOTICE, *filter(None, parts)]) + "\n"


def call(name: str, function: Callable[..., Any]) -> str:
    """Without the types, which an editor shows."""
    if native := re.match(r"\w+\(self, (\w+):", function.__doc__ or ""):
        return f"{name}({native[1]})"
    given = inspect.signature(function).parameters.values()
    parameters = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return f"{name}{inspect.Signature(parameters)}"


def docstring(subject: Any) -> str:
    """Not those that dataclasses, named tuples and nanobind make up."""
    return re.sub(r"\A(\w+\(.*|Alias for field.*)", "", inspect.cleandoc(subject.__doc__ or "")).strip()


def describe(subject: Any) -> Iterator[str]:
    for paragraph in docstring(subject).split("\n\n"):
        if paragraph.startswith("Args:\n"):
            entries = re.findall(r"^    (\w+): (.*(?:\n     .*)*)", paragraph, re.MULTILINE)
            yield table(["Argument", "Meaning"], ([f"`{name}`", text] for name, text in entries))
        else:
            yield paragraph


def public_bases(kind: type) -> list[str]:
    return [base.__name__ for base in kind.__bases__ if base.__name__ in headrace.__all__]


def fields(kind: type) -> Iterator[list[str]]:
    """Those of a public base are left to it."""
    for base in [] if kind.__module__ == "headrace._core" else reversed(kind.__mro__):
        if base is kind or (base.__module__.startswith("headrace") and not public_bases(kind)):
            definition = ast.parse(inspect.getsource(base)).body[0]
            assert isinstance(definition, ast.ClassDef)
            for field, after in pairwise([*definition.body, None]):
                if isinstance(field, ast.AnnAssign) and not ast.unparse(field.target).startswith("_"):
                    text = ast.literal_eval(after.value) if isinstance(after, ast.Expr) else ""
                    yield [f"`{ast.unparse(field.target)}: {ast.unparse(field.annotation)}`", text]


def members(kind: type) -> Iterator[list[str]]:
    for name in vars(kind):
        if name.startswith("_") or name in INTERNAL or name in getattr(kind, "_fields", ()):
            continue
        member = getattr(kind, name)
        if callable(member):
            text = re.sub(r"^    (\w+):", r"`\1`:", docstring(member), flags=re.MULTILINE)
            yield [f"`{call(name, member)}`", text.replace("Args:", "")]
        elif hasattr(member, "__get__") and not inspect.ismemberdescriptor(member):
            yield [f"`{name}`", docstring(member)]


def entry(name: str, *, is_called: bool) -> Iterator[str]:
    subject = getattr(headrace, name)
    yield f"### {name}"
    if is_called:
        lines = textwrap.wrap(call(f"headrace.{name}", subject), 110, subsequent_indent="    ")
        yield "\n".join(["```", *lines, "```"])
    yield from describe(subject)
    if inspect.isclass(subject):
        attributes = [] if is_called and "Args:" in docstring(subject) else list(fields(subject))
        rows = [*attributes, *members(subject)]
        yield from (f"It extends [`{base}`](#{anchor(base)})." for base in public_bases(subject))
        yield table(["Member", "Meaning"], (row for row in rows if row[1]))
        if plain := [member for member, text in rows if not text]:
            yield f"{'Members' if len(plain) == len(rows) else 'Other members'}: {', '.join(plain)}."
    elif (result := re.sub(r".*\.", "", returned(subject))) in headrace.__all__:
        yield f"It returns [`{result}`](#{anchor(result)})."


def returned(function: Callable[..., Any]) -> str:
    annotation = function.__annotations__["return"]
    return str(getattr(annotation, "__name__", annotation))


def anchor(name: str) -> str:
    """A class such as Plan comes after the function of that name."""
    return name.lower() + "-1" * (name.lower() in headrace.__all__)


def api() -> Iterator[str]:
    listed = {title: names.split() for title, names in SECTIONS.items()}
    rest = [name for name in headrace.__all__ if not any(name in names for names in listed.values())]
    listed["Commands"] = [*filter(str.islower, rest), "Slurm", "Shards"]
    listed["Results"] = [name for name in rest if name not in listed["Commands"]]
    yield "# Python API"
    yield "Every public name of the package `headrace`. The [guides](../README.md#manual) show them in use."
    for title, names in listed.items():
        yield f"## {title}"
        for name in names:
            is_made_for_you = title in ("Batches", "Errors", "Results") or name == "Dataset"
            yield from entry(name, is_called=not is_made_for_you)


def option_row(action: argparse.Action) -> tuple[str, str]:
    choices = "|".join(map(str, action.choices or ()))
    value = "" if action.nargs == 0 else str(action.metavar or choices or action.dest.upper())
    value = {"?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}.get(str(action.nargs), value)
    text = (action.help or "") % vars(action)
    spelling = f"{', '.join(action.option_strings)} {value}".strip()
    return f"`{spelling}`", re.sub(r"(\w*<\w+>)", r"`\1`", text)


def option_rows(actions: Iterable[argparse.Action]) -> tuple[tuple[str, str], ...]:
    return tuple(option_row(action) for action in actions if action.dest not in ("help", "json"))


def options() -> Iterator[str]:
    (subparsers,) = (each for each in make_parser()._actions if isinstance(each, argparse._SubParsersAction))
    commands = subparsers.choices
    groups = {
        name: {group: option_rows(group._group_actions) for group in parser._action_groups}
        for name, parser in commands.items()
    }
    users = defaultdict(list)
    for name in commands:
        for group, rows in list(groups[name].items())[2:]:
            users[group.title, rows].append(name)
    shared = [key for key, names in users.items() if len(names) > 2]

    yield "# Command options"
    yield "As `--help` gives them. Every command also takes [`--json`](commands.md#output-and-exit-codes)."
    for name, parser in commands.items():
        yield f"## {name}"
        yield re.split(r"\n\nexamples?:", parser.description)[0]
        # argparse's own two groups, of arguments and of options, come first.
        arguments, plain, *titled = groups[name].items()
        yield table(["Argument", "Meaning"], arguments[1] + plain[1])
        for group, rows in titled:
            if (group.title, rows) not in shared:
                yield group.description or ""
                yield table([capitalised(group.title), "Meaning"], rows)
        titles = [group.title for group, rows in titled if (group.title, rows) in shared]
        links = [f"[{title}](#{title.lower().replace(' ', '-')})" for title in titles]
        yield f"More options: {', '.join(links)}." if links else ""
    for title, rows in shared:
        yield f"## {capitalised(title)}"
        yield table(["Option", "Meaning"], rows)


def capitalised(title: Any) -> str:
    return str(title[0].upper() + title[1:])


def pages() -> dict[str, str]:
    return {"api.md": page(api()), "options.md": page(options())}


if __name__ == "__main__":
    for file_name, content in pages().items():
        (DOCS / file_name).write_text(content)
