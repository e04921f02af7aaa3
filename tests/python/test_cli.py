"""The rules that every command keeps."""

import inspect
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from command_line import run, run_on_terminal, started, started_on_terminal
from numbered_rows import numbered_table, write_table

import headrace
from headrace.cli import _COMMANDS, make_parser
from headrace.cli.job_options import SLURM_KEYWORDS
from headrace.cli.open_options import OPEN_KEYWORDS

READING_COMMANDS = ["inspect", "head", "verify", "bench"]
each_reading_command = pytest.mark.parametrize("command", READING_COMMANDS)


def assert_is_error(result, code, *words):
    error, hint = result.err.splitlines()
    assert (result.code, result.out) == (code, "")
    assert error.startswith("error: ")
    assert hint.startswith("hint: ")
    assert all(word in error for word in words)


def test_version():
    with started("--version") as child:
        assert child.communicate() == (f"headrace {headrace.__version__}\n", "")


@pytest.mark.parametrize("command", [*READING_COMMANDS, "datagen"])
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        headrace.cli.main([command, "--help"])
    assert re.search(f"examples?:\n  headrace {command} ", capsys.readouterr().out)


def loaded_by(*arguments):
    program = (
        "import sys, atexit, headrace.cli; atexit.register(lambda: print(*sys.modules)); headrace.cli.main()"
    )
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.check_output(command, text=True).splitlines()[-1].split()


def test_help_leaves_pyarrow_for_later():
    assert "pyarrow" not in loaded_by("--help")


def test_a_command_imports_only_what_it_needs(folder):
    others = ("headrace.jobs", "headrace.benchmark", "headrace.cli.head", "pyarrow.compute")
    assert [name for name in loaded_by("inspect", folder) if name.startswith(others)] == []


@pytest.mark.parametrize("command", _COMMANDS)
def test_each_option_is_a_keyword_of_the_function(command):
    spelled_otherwise = {
        "plan": {"proportions", "shards", "rows_per_shard", "shard_size", "block_rows"},
        "bench": {"set", "cache_limit"},
        "tune": {"set"},
        "convert": {"token_dtype", "encoding"},
        "datagen": {"set"},
        "status": {"follow"},
        "work": {"map"},
    }
    parser = make_parser([command])._subparsers._group_actions[0].choices[command]
    options = {action.dest for action in parser._actions} - {"help", "json", *OPEN_KEYWORDS, *SLURM_KEYWORDS}
    keywords = inspect.signature(getattr(headrace, command)).parameters
    assert options - keywords.keys() == spelled_otherwise.get(command, set())


def test_an_unknown_option_leads_to_its_commands_help():
    assert "`headrace head --help`" in run("head", "x", "--colour").err


@each_reading_command
def test_results_alone_are_printed(command, any_folder):
    text, as_json = run(command, any_folder), run(command, any_folder, "--json")
    assert (text.code, text.err, as_json.code, as_json.err) == (0, "", 0, "")
    assert text.out
    assert "\x1b" not in text.out
    assert as_json.json()


@pytest.mark.parametrize(
    ("arguments", "word"),
    [([], "COMMAND"), (["fly"], "fly"), (["head"], "SRC"), (["head", "x", "-n", "many"], "many")],
)
def test_wrong_arguments(arguments, word):
    assert_is_error(run(*arguments), 2, word)


@each_reading_command
def test_missing_source(command, tmp_path):
    assert_is_error(run(command, tmp_path / "absent"), 2, "absent")


@pytest.mark.parametrize("command", ["inspect", "head", "bench"])
def test_missing_column(command, folder):
    assert_is_error(run(command, folder, "--columns", "id,cost"), 2, "cost")


@pytest.mark.parametrize("command", ["inspect", "head", "bench"])
def test_bad_data_is_a_finding(command, folder):
    (folder / "two\nlines.parquet").write_text("not Parquet at all")
    assert_is_error(run(command, folder), 1, r"two\nlines.parquet")


def test_hints_name_options_rather_than_keyword_arguments(tmp_path):
    for split in ("train", "test"):
        write_table(tmp_path / split / "0.parquet", numbered_table([0]))
    assert "with --split" in run("head", tmp_path).err
    assert run("head", tmp_path, "--split", "train").code == 0


def test_an_unforeseen_failure_is_not_a_traceback(folder, monkeypatch):
    monkeypatch.delattr(headrace._core, "inspect")
    assert_is_error(run("inspect", folder), 2, "AttributeError")


def test_closed_pipe_is_quiet(folder):
    reader, writer = os.pipe()
    os.close(reader)
    with started("head", folder, stdout=writer) as child:
        os.close(writer)
        assert (child.communicate()[1], child.returncode) == ("", 128 + signal.SIGPIPE)


def test_full_output_is_an_error(folder):
    with Path("/dev/full").open("w") as full, started("head", folder, stdout=full) as child:
        assert [line.split(":")[0] for line in child.communicate()[1].splitlines()] == ["error", "hint"]
        assert child.returncode == 2


def test_text_that_the_output_cannot_encode(tmp_path):
    path = write_table(tmp_path / "words.parquet", pa.table({"word": ["水"]}))
    with started("head", path, env=os.environ | {"PYTHONIOENCODING": "ascii"}) as child:
        assert r"\u6c34" in child.communicate()[0]


def test_colour_on_a_terminal_unless_refused(folder):
    assert "\x1b[1m" in run_on_terminal("head", folder)
    assert "\x1b" not in run_on_terminal("head", folder, NO_COLOR="1")


def test_progress_shows_on_a_terminal_until_ctrl_c(tmp_path):
    path = write_table(tmp_path / "rows.parquet", numbered_table(range(1000)))
    with started_on_terminal("bench", path, "--epochs", 10**9) as (child, pieces):
        assert any("reading [" in piece for piece in pieces)
        child.send_signal(signal.SIGINT)
        assert "".join(pieces).rpartition("\x1b[K")[2].strip() == "interrupted"
        assert child.wait() == 128 + signal.SIGINT
