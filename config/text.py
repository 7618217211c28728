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
TOML_HINT = "Text needs straight quotes, and numbers take no commas. `ngu config ENV` prints valid settings."
USERS_KEY = re.compile(r"(env_args|bonus\.args|network\.encoder_args)\.", re.IGNORECASE)
# Strings and comments are matched first, so that they stay as they are.
BARE_VALUE = re.compile(
    r"""  "{3}[\s\S]*?(?:"{3}|\Z) | '{3}[\s\S]*?(?:'{3}|\Z) | "(?:[^"\\\n]|\\.)*"? | '[^'\n]*'? | \#.*
        | (?<=frames) [ \t]*=[ \t]* (?P<grouped> \d{1,3}\.000 ) (?![ ]?\w)
        | (?P<lead> =[ \t]* | [\[,]\s* )
          (?: (?P<count> \d+ (?:\.\d+)? [ ]? [kmb] ) | (?P<switch> true | false ) ) \b """,
    re.IGNORECASE | re.VERBOSE,
)


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        more = flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        if twice := more.keys() & flat.keys():
            raise BadInput(f"{min(twice)} is given twice, by its dotted name and within its section. Remove one.")
        flat |= more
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
    """The flat contents of a settings file."""
    return fold_case(flatten(read_table(path)), str(path))


def fold_case(flat: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Our own names in lower case. The arguments of a user's own code keep theirs."""
    spellings: dict[str, str] = {}
    for key in flat:
        match = USERS_KEY.match(key)
        ours = match.end() if match else len(key)
        if (first := spellings.setdefault(key[:ours].lower() + key[ours:], key)) != key:
            raise BadInput(f"{where} gives both {first} and {key}, which are one name. Remove one.")
    return {folded: flat[key] for folded, key in spellings.items()}


def read_table(path: Path) -> dict[str, Any]:
    """A TOML file, in which `10M` and `True` need no quotes."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadInput(f"{path} is above {MAX_FILE_BYTES:,} bytes, too large for a settings file. Check the path.")
        return tomllib.loads(BARE_VALUE.sub(_mend, path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. {TOML_HINT}") from None
    except RecursionError:
        raise BadInput(f"{path} nests its values too deeply. Check the path.") from None


def _mend(match: re.Match[str]) -> str:
    if count := match["count"] or match["grouped"]:
        return f'{match["lead"] or "= "}"{count}"'
    return match["lead"] + match["switch"].lower() if match["switch"] else match[0]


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
    return fold_case(flatten(table), flag) if flag == "--set" else flatten(table)


def _value(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return float(text) if re.fullmatch(r"[+-]?(\.\d+|\d+\.)", text) else text


def as_stored(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Python values as a run's settings file will give them back: a tuple, for one, as a list."""
    try:
        return tomllib.loads(tomli_w.dumps(flat))
    except TypeError as error:
        raise BadInput(f"A run's settings are kept as TOML, and {error}. Use numbers, text and lists.") from None


def to_toml(settings: Settings) -> str:
    return tomli_w.dumps(settings.model_dump())
