"""One HTML page, with no script and nothing to fetch, and the parts that every report has."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from headrace.pages.markup import Content, Markup, tag

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def whole_page(title: str, package: str, *body: Content) -> str:
    """`package` has a page.css, which adds to the one here."""
    sheets = (files(each).joinpath("page.css").read_text("utf-8") for each in ("headrace.pages", package))
    head = tag("head", _HEAD, tag("title", title), tag("style", Markup("".join(sheets))))
    return f"<!doctype html>\n{tag('html', head, tag('body', tag('main', body)), lang='en')}\n"


def definitions(terms: Mapping[str, str]) -> Markup:
    return tag("dl", ((tag("dt", term), tag("dd", meaning)) for term, meaning in terms.items()))


def table(corner: str, headings: Sequence[str], body: Content) -> Markup:
    head = tag("thead", tag("tr", (tag("th", heading, scope="col") for heading in (corner, *headings))))
    return tag("div.scroll", tag("table", head, body), tabindex=0, role="region", aria_label=corner)
