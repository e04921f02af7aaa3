"""Reads a tokenizer's definition from a file, a folder, the Hugging Face Hub or another library's object."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from headrace.errors import CorruptError, StorageError, UnsupportedError, UsageError, storage_errors
from headrace.local_files import expand_home
from headrace.tokenizing.definition import ROLES, Definition, Roles, define

_FILE_NAMES = ("tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model")
_FILE_SUFFIXES = (".json", ".model", ".tiktoken")
_MOST_FILE_BYTES = 256 << 20
_HUB_NAME = re.compile(r"(\w[\w.-]*(?:/[\w.-]+)?)(?:@(.+))?")

# The path of a model's file of this name, if it has one.
_Find = Callable[[str], Path | None]


def definition_of(source: object) -> Definition:
    if not isinstance(source, str | os.PathLike):
        return _from_object(source)
    path = expand_home(source)
    hub_name = isinstance(source, str) and not source.endswith(_FILE_SUFFIXES) and _HUB_NAME.fullmatch(source)
    try:
        if path.is_dir():
            return replace(_from_folder(path), home=str(path.absolute()))
        if hub_name and not path.exists():
            return replace(_from_hub(*hub_name.groups()), home=hub_name[0])
        if path.name not in _FILE_NAMES:
            return define(str(path), _read(path), {})
        found = define(str(path), _read(path), _configured_roles(_in_folder(path.parent)))
        return replace(found, home=str(path.parent.absolute()))
    except OSError as error:
        raise StorageError(f"{error.filename or path}: cannot read the tokenizer: {error.strerror}") from None


def chat_template_of(definition: Definition) -> str | None:
    if definition.home is None:
        return definition.chat_template
    repository, _, revision = definition.home.partition("@")
    home = Path(definition.home)
    find = _in_folder(home) if home.is_absolute() else _on_hub(repository, revision or None)
    with storage_errors(definition.home, "read its chat template"):
        if path := find("chat_template.jinja"):
            try:
                return _read(path).decode("utf-8-sig").replace("\r\n", "\n")
            except UnicodeDecodeError:
                raise CorruptError(f"{path}: the file is not in UTF-8", "save it as UTF-8") from None
        return _default_template(_read_settings(find("tokenizer_config.json")).get("chat_template"))


def _read(path: Path) -> bytes:
    if (size := path.stat().st_size) > _MOST_FILE_BYTES:
        raise UnsupportedError(
            f"{path}: {size:,} bytes are over the limit of {_MOST_FILE_BYTES:,} for a tokenizer's file",
            "check that it is not the model's weights",
        )
    return path.read_bytes()


def _default_template(stated: Any) -> str | None:
    """Some tokenizers have several, by name."""
    if isinstance(stated, list):
        stated = {entry["name"]: entry["template"] for entry in stated}
    template: str | None = stated.get("default") if isinstance(stated, dict) else stated
    return template


def _in_folder(folder: Path) -> _Find:
    return lambda name: folder / name if (folder / name).is_file() else None


def _from_folder(folder: Path) -> Definition:
    find = _in_folder(folder)
    ranks = list(folder.glob("*.tiktoken"))
    path = next(filter(None, map(find, _FILE_NAMES)), ranks[0] if len(ranks) == 1 else None)
    if path is None:
        raise StorageError(f"{folder}: the folder has no {', '.join(_FILE_NAMES)} or single .tiktoken file")
    return define(str(path), _read(path), _configured_roles(find))


def _on_hub(repository: str, revision: str | None) -> _Find:
    import huggingface_hub as hub
    from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

    def find(name: str) -> Path | None:
        # The cache goes first, so that a thousand ranks do not each ask. It also remembers what is absent.
        cached = hub.try_to_load_from_cache(repository, name, revision=revision)
        if cached is not None:
            return Path(cached) if isinstance(cached, str) else None
        try:
            return Path(hub.hf_hub_download(repository, name, revision=revision))
        except Exception as error:  # The errors are its own and those of whichever HTTP client it uses.
            # A mirror's 404 does not say what is missing, and comes wrapped in another error.
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            is_absent = getattr(response, "status_code", None) == 404
            if is_absent and not isinstance(error, RepositoryNotFoundError | RevisionNotFoundError):
                return None
            raise StorageError(
                f"{repository}: there is no such file or folder, and the Hugging Face Hub did not give its "
                f"{name}: {str(error).strip().splitlines()[0]}",
                "check the name; a gated model needs `hf auth login` or HF_TOKEN",
            ) from error

    return find


def _from_hub(repository: str, revision: str | None) -> Definition:
    find = _on_hub(repository, revision)
    path = next(filter(None, map(find, _FILE_NAMES)), None)
    if path is None:
        raise StorageError(
            f"{repository}: no such file or folder, and the Hub has no {', '.join(_FILE_NAMES)} there"
        )
    return define(repository, _read(path), _configured_roles(find))


def _configured_roles(find: _Find) -> Roles:
    """What the tokenizer's settings say, and failing that the model's."""
    roles: Roles = {}
    for name, key in (
        ("tokenizer_config.json", "{}_token"),
        ("special_tokens_map.json", "{}_token"),
        ("config.json", "{}_token_id"),
    ):
        missing = [role for role in ROLES if role not in roles]
        settings = _read_settings(find(name)) if missing else {}
        for role in missing:
            token = settings.get(key.format(role), NotImplemented)
            token = token.get("content") if isinstance(token, dict) else token
            if isinstance(token, str | int) or (token is None and name != "config.json"):
                roles[role] = token
    return roles


def _read_settings(path: Path | None) -> dict[str, object]:
    try:
        return dict(json.loads(_read(path))) if path else {}
    except (ValueError, TypeError, RecursionError) as error:
        raise CorruptError(f"{path}: not a JSON object: {error}") from None


def _from_object(source: Any) -> Definition:
    name = getattr(source, "name_or_path", None) or getattr(source, "name", None) or type(source).__name__
    if hasattr(source, "serialized_model_proto"):
        return Definition(name, "sentencepiece", source.serialized_model_proto())
    if hasattr(source, "_mergeable_ranks"):
        ranks = sorted((rank, token) for token, rank in source._mergeable_ranks.items())
        content = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for rank, token in ranks)
        return Definition(name, "tiktoken", content, {}, source._pat_str, dict(source._special_tokens))
    backend = getattr(source, "backend_tokenizer", source)
    if not hasattr(backend, "to_str"):
        raise UsageError(
            f"a tokenizer must be a path, a Hub name or an object of tokenizers, transformers, sentencepiece "
            f"or tiktoken, not {type(source).__name__}",
            "a transformers tokenizer must be a fast one",
        )
    if getattr(backend, "encode_special_tokens", False) or getattr(source, "split_special_tokens", False):
        raise UnsupportedError(f"{name}: the tokenizer is set to split special tokens like other text")
    roles = {} if backend is source else {role: getattr(source, f"{role}_token_id") for role in ROLES}
    template = _default_template(getattr(source, "chat_template", None))
    content = backend.to_str().encode()
    return Definition(
        name, "huggingface", content, roles, chat_template=template, identity=_identify(content)
    )


def _identify(saved: bytes) -> bytes:
    """The same for every release of tokenizers, and whatever truncation and padding the last call has set."""
    parts = json.loads(saved)
    model = parts["model"]
    vocabulary, merges = model.pop("vocab", None), model.pop("merges", [])
    steps = _without_unset(
        [parts.get(name) for name in ("added_tokens", "normalizer", "pre_tokenizer", "model")]
    )
    # Before version 0.20, a merge was one string.
    joined = [merge if isinstance(merge, str) else " ".join(merge) for merge in merges]
    return hashlib.blake2b(json.dumps([steps, vocabulary, joined], sort_keys=True).encode()).digest()


def _without_unset(value: object) -> object:
    """A release that adds a setting writes it as null or false."""
    if isinstance(value, dict):
        items = ((key, item) for key, item in value.items() if item is not None and item is not False)
        return {key: _without_unset(item) for key, item in items}
    return [_without_unset(item) for item in value] if isinstance(value, list) else value
