"""Settings with their descriptions: as commented TOML, one at a time, and as the manual's reference."""

import json
import textwrap
from collections.abc import Collection, Iterator, Mapping
from typing import Any, Literal, get_args, get_origin

import tomli_w
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from .changes import Change
from .layers import Layer, merge
from .legacy.settings import implied_bonus
from .parts import Parts
from .resolve import require_known, resolve
from .settings import AtariProtocol, Settings
from .text import flatten, nest
from .unread import unread

BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list", dict: "a table"}
COMMENT_WIDTH = 118


def fields(settings: Settings, *, atari: bool) -> dict[str, FieldInfo]:
    """By flat key. A table of the user's own keywords, such as `env_args`, is one field."""
    found = dict(_fields(settings))
    return found | {f"env_args.{name}": field for name, field in AtariProtocol.model_fields.items() if atari}


def commented(settings: Settings, *, atari: bool, only: Collection[str] | None = None) -> str:
    """TOML that `--config` reads back, with every setting or `only` those, each under its description."""
    known, table = fields(settings, atari=atari), settings.model_dump()
    if only is not None:
        table = nest({key: value for key, value in flatten(table).items() if key in only})

    def lines(table: Mapping[str, Any], prefix: str) -> Iterator[str]:
        for name, value in sorted(table.items(), key=lambda item: isinstance(item[1], dict)):
            key, is_table = prefix + name, isinstance(value, dict)
            comment = f"# {known[key].description}\n" if key in known else ""
            if is_table and (key not in known or (key == "env_args" and atari)):
                yield f"\n{comment}[{key}]\n"
                yield from lines(value, f"{key}.")
            elif is_table:  # its keys are the user's, and may need quotes
                yield f"\n{comment}{tomli_w.dumps(nest({key: value}))}"
            else:
                yield comment + (f"{name} = {_typed(value)}\n" if _is_matrix(value) else tomli_w.dumps({name: value}))

    return "".join(lines(table, "")).lstrip()


def changed(settings: Settings, *, atari: bool) -> list[str]:
    """The keys that differ from what the environment gets with no options, or from its agent's own preset."""
    named = {"agent": settings.agent, "size": settings.size}
    usual = [flatten(resolve(settings.env, chosen, atari=atari).model_dump()) for chosen in ({}, named)]
    values, preset_kind = flatten(settings.model_dump()), usual[1]["bonus.kind"]
    if preset_kind == "places" != settings.bonus.kind:  # the preset for places goes with it
        usual.append(flatten(resolve(settings.env, named | {"bonus.kind": "ngu"}, atari=atari).model_dump()))
    found = {key: value for key, value in values.items() if any(u.get(key) != value for u in usual)}
    return [*found, *implied_bonus(found, preset_kind, lambda _: None)]  # or they would read back as another bonus


def explain(key: str, settings: Settings, layers: list[Layer], *, atari: bool) -> str:
    """One setting's meaning, range and value, and which of the `layers` set it."""
    known, value = fields(settings, atari=atari), settings.model_dump()
    if key not in known and key not in flatten(value):
        require_known([key], known, any_keywords=False)
    field = known.get(key) or next(field for name, field in known.items() if key.startswith(f"{name}."))
    for name in key.split("."):
        value = value[name]
    setters = [layer for layer in layers if any(f"{own}.".startswith(f"{key}.") for own in layer.values)]
    rows = {
        "meaning": field.description,
        "range": describe_range(field) if key in known else "any",
        "value": _typed(value),
        "set by": setters[-1] if setters else "default",
    }
    if reason := unread(settings, [key], atari=atari).get(key):
        rows["unread"] = f"{settings.agent} never reads it, because {reason}."
    return "".join([f"{key}\n", *(f"  {name:9}{text}\n" for name, text in rows.items())])


def stored_layers(stored: Settings, presets: list[Layer], chosen: Collection[str]) -> list[Layer]:
    """Where a stored run's values came from. `chosen` names those that its user gave."""
    values = flatten(stored.model_dump())
    today = flatten(Settings(env="").model_dump()) | merge(presets)
    older = {key: value for key, value in values.items() if _typed(today.get(key, value)) != _typed(value)}
    given = {key: value for key, value in values.items() if key in {"env", *chosen}}
    return [*presets, Layer("preset", "as stored in the run", older), Layer("flag", "or file, in the run", given)]


def change_layers(settings: Settings, history: list[Change]) -> list[Layer]:
    """One for each change that still holds."""
    values = flatten(settings.model_dump())
    holding = [past for past in history if values.get(past.key) == past.new]
    return [Layer("change", f"from {_typed(c.old)} at frame {c.frames:,}", {c.key: c.new}) for c in holding]


def describe_range(field: FieldInfo) -> str:
    if get_origin(field.annotation) is Literal:
        return ", ".join(get_args(field.annotation))
    if parts := [rule for rule in field.metadata if isinstance(rule, Parts)]:
        return str(parts[0])
    bounds = [
        f"{words} {getattr(rule, name):,.10g}"
        for name, words in BOUNDS.items()
        for rule in field.metadata
        if getattr(rule, name, 2**63) < 2**63
    ]
    kind = KINDS.get(get_origin(field.annotation) or field.annotation, "a value")
    return ", ".join(filter(None, [kind, " and ".join(bounds)]))


def reference() -> str:
    """docs/settings.md."""
    columns = {
        "`small`, Atari": resolve("Pong", {}, atari=True),
        "`small`, elsewhere": resolve("CartPole-v1", {}, atari=False),
        "`paper`, Atari": resolve("Pong", {"size": "paper"}, atari=True),
    }
    first, *_ = columns.values()
    values = [flatten(settings.model_dump()) for settings in columns.values()]
    intro = (
        "Generated from the settings' own descriptions by `make docs`. The values are those of the default agent; "
        "`ngu config ENV --agent NAME` gives another's. [Commands](usage.md#settings) says how to set them."
    )
    lines, section = ["# Settings", "", textwrap.fill(intro, COMMENT_WIDTH)], None
    for key, field in sorted(fields(first, atari=True).items(), key=lambda item: "." in item[0]):
        table, _, name = key.rpartition(".")
        if table != section:
            section, model = table, AtariProtocol if table == "env_args" else type(getattr(first, table, None))
            lines += ["", f"## {table}", "", str(model.__doc__)] if table else ["", "## The run"]
            lines += ["", f"| Setting | Meaning | Range | {' | '.join(columns)} |", "|---" * (3 + len(columns)) + "|"]
        shown = (_typed(own[key]) if key in own and key != "env" else "" for own in values)
        lines.append(f"| `{name}` | {field.description} | {describe_range(field)} | {' | '.join(shown)} |")
    return "\n".join(lines) + "\n"


def _fields(model: BaseModel, prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, value in model:
        if isinstance(value, BaseModel):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, type(model).model_fields[name]


def _is_matrix(value: object) -> bool:
    """tomli-w would give each of its numbers a line."""
    return isinstance(value, list) and all(isinstance(row, tuple) for row in value)


def _typed(value: object) -> str:
    """On one line, as it would be typed."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return json.dumps(int(value) if whole else value, default=str)  # pyright: ignore[reportArgumentType]


if __name__ == "__main__":
    print(reference(), end="")
