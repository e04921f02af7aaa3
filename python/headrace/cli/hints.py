"""Hints name Python's keyword arguments. A command's user needs its options."""

import re
from argparse import Namespace

_KEYWORD_ARGUMENT = re.compile(r"(?<= )([a-z_]+)=(?:'([^']*)'|(\w+)|(?=[ ,;]|$))")
_SPELLED_OTHERWISE = {
    "header=True": "--header yes",
    "header=False": "--header no",
    "quotes=False": "--no-quotes",
    # Of the Megatron files that are written. --dtype describes the source.
    "dtype='int32'": "--token-dtype int32",
}


def with_options(hint: str, arguments: Namespace) -> str:
    """An argument that this command has no option for stays as it is."""

    def respell(found: re.Match[str]) -> str:
        name, value = found[1], found[2] or found[3]
        if found[0] in _SPELLED_OTHERWISE and "header" in arguments:
            return _SPELLED_OTHERWISE[found[0]]
        if name == "format" and "source_format" in arguments:
            name = "source_format"
        if name not in arguments or value in ("False", "None"):
            return found[0]
        option = "--" + name.replace("_", "-")
        if value in (None, "True"):
            return option
        return f"{option} {value}" if value.isalnum() else f"{option} '{value}'"

    return _KEYWORD_ARGUMENT.sub(respell, hint)
