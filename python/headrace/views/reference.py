"""Names a map function as MODULE:FUNCTION, and finds it again."""

import importlib
import sys
from functools import reduce
from pathlib import Path

from headrace.dataset import MapFunction
from headrace.errors import UsageError
from headrace.local_files import expand_home
from headrace.views.identity import name_of

_HINT = "give MODULE:FUNCTION, such as clean:drop_short for a function in clean.py"


def import_function(reference: str) -> MapFunction:
    """The module is looked for in the working directory first. It may also be given as a file's path."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise UsageError(f"--map {reference}: it does not name a module and a function", _HINT)
    folder = Path.cwd()
    if module.endswith(".py"):
        file = expand_home(module).absolute()
        folder, module = file.parent, file.stem
    sys.path.insert(0, str(folder))
    try:
        function: MapFunction = reduce(getattr, name.split("."), importlib.import_module(module))  # type: ignore[assignment]
    except Exception as error:
        raise UsageError(f"--map {reference}: {type(error).__name__}: {error}", _HINT) from error
    return function


def reference_to(function: object) -> str:
    """What `import_function` takes. A callable object is looked for in the module of its class."""
    module_name = name_of(function).partition(":")[0]
    module = sys.modules.get(module_name) if module_name != "__main__" else None
    name = next((name for name, value in vars(module).items() if value is function), None) if module else None
    if module is None or name is None:
        raise UsageError(
            f"map {name_of(function)}: workers on other machines cannot import it",
            "give it a name at the top level of a module other than the running script",
        )
    is_lone_file = not module.__package__ and (module.__file__ or "").endswith(".py")
    return f"{module.__file__ if is_lone_file else module_name}:{name}"
