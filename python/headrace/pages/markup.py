"""Builds HTML and SVG so that text can only ever be text."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias


class Markup(str):
    """Already escaped."""

    __slots__ = ()


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(name: str, *children: Content, **attributes: object) -> Markup:
    """`name` may carry classes, as in "div.card.wide". In attributes' names, "_" stands for "-"."""
    name, *classes = name.split(".")
    if classes:
        attributes = {"class": " ".join(classes), **attributes}
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    return Markup(f"<{name}{written}>{_join(children)}</{name}>")


def _join(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escape(content, quote=False)
    return "".join(map(_join, content or ()))
