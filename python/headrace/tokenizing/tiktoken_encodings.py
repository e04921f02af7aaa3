"""The patterns and special tokens of the well-known tiktoken files, which hold only ranks."""

from headrace.errors import UnsupportedError

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"

_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|"
    r"\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_O200K = (
    rf"{_PREFIX}{_UPPER}*{_LOWER}+{_CONTRACTIONS}?|{_PREFIX}{_UPPER}+{_LOWER}*{_CONTRACTIONS}?|"
    rf"\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n/]*|{_SPACES}"
)
_LLAMA3 = rf"{_CONTRACTIONS}|{_PREFIX}\p{{L}}+|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*|{_SPACES}"
_QWEN = rf"{_CONTRACTIONS}|{_PREFIX}\p{{L}}+|\p{{N}}|{_SYMBOLS}[\r\n]*|{_SPACES}"


def _numbered(first_id: int, *names: str) -> dict[str, int]:
    return {f"<|{name}|>": token_id for token_id, name in enumerate(names, first_id)}


_BY_LAST_LINE = {
    b"IGdhemVk 50255": (_GPT2, _numbered(50256, "endoftext")),
    b"ICAgICAgICAgICAgICAgICAgICAgICAgIA== 50280": (_GPT2, _numbered(50256, "endoftext")),
    b"IENvbnZleW9y 100255": (
        _CL100K,
        _numbered(100257, "endoftext", "fim_prefix", "fim_middle", "fim_suffix")
        | _numbered(100276, "endofprompt"),
    ),
    b"IGNvY29z 199997": (_O200K, _numbered(199999, "endoftext") | _numbered(200018, "endofprompt")),
    # The names of the other 254 differ between releases.
    b"6ZSm 127999": (
        _LLAMA3,
        _numbered(128000, "begin_of_text", "end_of_text", *(f"special_{i}" for i in range(2, 256))),
    ),
    b"4r2X 151642": (
        _QWEN,
        _numbered(151643, "endoftext", "im_start", "im_end", *(f"extra_{i}" for i in range(205))),
    ),
}


def recognise_encoding(name: str, ranks: bytes) -> tuple[str, dict[str, int]]:
    """The pattern and the special tokens."""
    last_line = ranks.rstrip().rpartition(b"\n")[2]
    if last_line not in _BY_LAST_LINE:
        raise UnsupportedError(
            f"{name}: a tiktoken file does not say how to split text, "
            "and this is not r50k, p50k, cl100k, o200k, Llama 3's or Qwen's, or is cut short",
            "pass a tiktoken.Encoding made with its pattern",
        )
    return _BY_LAST_LINE[last_line]
