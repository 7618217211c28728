"""Settings as people type them: TOML files and KEY=VALUE pairs, to and from flat dotted keys."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from .errors import BadInput
from .settings import Settings

MAX_FILE_BYTES = 1_000_000


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `flatten`."""
    table: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        inner = table
        for section in sections:
            inner = inner.setdefault(section, {})
            if not isinstance(inner, dict):
                raise BadInput(f"{key} cannot be set, because {section} is also given a plain value. Remove one.")
        inner[name] = value
    return table


def read_file(path: Path) -> dict[str, Any]:
    """The flat contents of a TOML file."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{path} is above {MAX_FILE_BYTES:,} bytes, too large for a settings file. Check the path.")
        return flatten(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. `ngu config ENV` prints a valid file.") from None


def read_pairs(pairs: Iterable[str], flag: str) -> dict[str, Any]:
    """The flat contents of KEY=VALUE pairs. A value is TOML where it parses as that, and otherwise text."""
    table: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not key or not equals:
            raise BadInput(f"{flag} {pair} is not of the form KEY=VALUE. Write it as {flag} {key or 'KEY'}=VALUE.")
        if text.lower() in ("none", "null", "{}"):
            raise BadInput(f"{flag} {pair}: a setting cannot be empty. Leave it out, or quote it if it is text.")
        table[key] = _value(text)
    return flatten(table)


def _value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return float(text) if re.fullmatch(r"[+-]?(\.\d+|\d+\.)", text) else text


def to_toml(settings: Settings) -> str:
    return tomli_w.dumps(settings.model_dump())
