"""From what a user chose to complete, checked settings."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import AnotherExperiment, BadInput, suggest
from .layers import Layer, merge, preset_layers, protocol_layer
from .legacy.settings import implied_bonus
from .method import own_sections
from .protocols import RULES, family, name_of
from .settings import AtariProtocol, Settings
from .text import USERS_KEY, as_stored, flatten, nest
from .unread import warn_of_unread

KNOWN_KEYS = tuple(flatten(Settings(env="").model_dump()))
NAMES = ("env", "agent", "size")  # the presets give these their one spelling

# What a resumed run may change. Any other difference makes it another experiment.
ADJUSTABLE = (
    "frames",
    "actors",
    "device",
    "network.precision",
    "network.shortcuts",
    "replay.shards",
    "learner.threads",
    "learner.timeout_seconds",
    "actor.envs",
    "actor.timeout_seconds",
    "actor.max_restarts",
    "actor.inference",
    "actor.processes",
    "evaluator.share",
    "evaluator.episodes",
    "evaluator.patience",
    "tracking.keep_frames",
    "tracking.keep_count",
    "tracking.wandb",
    "tracking.mlflow",
    "tracking.log_frames",
    "tracking.checkpoint_minutes",
)

Model = TypeVar("Model", bound=BaseModel)


def resolve(
    env: str,
    chosen: Mapping[str, Any],
    *,
    atari: bool,
    tell: Callable[[str], None] = lambda _: None,
    final: bool = True,
) -> Settings:
    """The presets for the chosen agent and size, with the flat `chosen` settings on top. `tell` hears warnings.

    They are not `final` if a stored run may yet replace some, and then it is too early to say which go unread.
    """
    presets = layers_under(env, chosen, atari=atari, tell=tell)
    flat = merge(presets) | {key: value for key, value in flatten(chosen).items() if key not in NAMES}
    own = own_sections(method if ":" in (method := str(flat["learner.method"])) else "")
    require_known(chosen, [*KNOWN_KEYS, *(f"{name}.{key}" for name in own for key in own[name].model_fields)])
    table = nest(flat)
    if atari:
        table["env_args"] = validate(AtariProtocol, table.get("env_args", {}), "env_args.").model_dump()
    settings = validate(Settings, table)
    if asked := chosen.get("protocol"):
        _require_protocol(str(asked), settings)
    if atari and settings.wrappers:
        raise BadInput(f"{env} plays by an Atari protocol, which takes no wrappers. Build it in a factory of your own.")
    if "bonus.kind" in chosen and not (settings.bonus.enabled or {"bonus.episodic", "bonus.lifelong"} & chosen.keys()):
        raise BadInput(
            f"{settings.agent} has both terms of NGU's bonus off. Set bonus.episodic=true or bonus.lifelong=true."
        )
    if final:
        warn_of_unread(settings, edited_keys(settings, chosen, atari=atari), tell, atari=atari)
    return settings


def edited_keys(settings: Settings, chosen: Collection[str], *, atari: bool) -> list[str]:
    """A whole file, as `ngu config` prints it, names every setting. Only those that were edited in it count."""
    if len(chosen) <= len(KNOWN_KEYS) / 2:
        return list(chosen)
    given = as_stored({key: value for key, value in flatten(settings.model_dump()).items() if key in chosen})
    usual = as_stored(flatten(Settings(env="").model_dump()) | merge(layers_under(settings.env, given, atari=atari)))
    return [key for key, value in given.items() if key not in usual or usual[key] != value]


def _require_protocol(asked: str, settings: Settings) -> None:
    """Arguments may depart from a chosen protocol, but not turn it into another, or deny what its name spells out."""
    rules = nest(protocol_layer(asked, settings.env, atari=True).values)["env_args"]
    named, given = validate(AtariProtocol, rules, "env_args.").model_dump(), settings.env_args
    usual, other = RULES[family(asked)], family(name_of(named, asked)) != family(settings.protocol)
    clashes = [key for key in usual if given[key] != named[key] and (other or named[key] != usual[key])]
    if clashes:
        lines = " and ".join(f"env_args.{key} = {given[key]}" for key in clashes)
        raise BadInput(
            f"The protocol is {asked}, but with {lines} the game would be played by {settings.protocol}. "
            f"Remove {' and '.join(clashes)} from [env_args] or --env-arg, or else leave the protocol out."
        )


def played_under(trained: Settings, protocol: str, *, atari: bool) -> Settings:
    """For scoring an agent by another protocol's rules. It keeps its actions, and no budget applies."""
    rules = nest(protocol_layer(protocol, trained.env, atari=atari).values)["env_args"]
    rules["full_action_space"] = trained.env_args["full_action_space"]
    env_args = validate(AtariProtocol, rules, "env_args.").model_dump()
    return trained.model_copy(update={"env_args": env_args, "protocol": name_of(env_args, protocol)})


def layers_under(
    env: str, chosen: Mapping[str, Any], *, atari: bool, tell: Callable[[str], None] = lambda _: None
) -> list[Layer]:
    """All that lies between the defaults and the `chosen` settings."""
    layers = preset_layers(env, chosen, atari=atari)
    if implied := implied_bonus(chosen, merge(layers).get("bonus.kind"), tell):
        return [*preset_layers(env, {**chosen, **implied}, atari=atari), Layer("flag", "implied by another", implied)]
    return layers


def require_known(keys: Iterable[str], known: Collection[str], *, any_keywords: bool = True) -> None:
    """With `any_keywords`, those for the user's own code pass unseen."""
    for key in keys:
        if key not in known and not (any_keywords and (USERS_KEY.match(key) or key.startswith("readings."))):
            same_name = [name for name in known if name.endswith(f".{key}")]
            hint = f" Did you mean {' or '.join(same_name)}?" if same_name else suggest(key, known)
            raise BadInput(f"There is no setting {key}.{hint} `ngu config ENV` lists them all.")


def validate(model: type[Model], table: Mapping[str, Any], prefix: str = "") -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key = prefix + ".".join(map(str, fault["loc"]))
            message = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            if fault["type"] == "extra_forbidden":
                hint = suggest(str(fault["loc"][-1]), model.model_fields)
                lines.append(f"There is no setting {key}.{hint} The choices are {', '.join(model.model_fields)}.")
            elif isinstance(fault["input"], dict):
                lines.append(f"{key}: {message}." if key else f"{message}.")
            else:
                lines.append(f"{key} cannot be {fault['input']}: {message}.")
        raise BadInput("\n".join(lines)) from None


def resume(stored: Settings, wanted: Settings, chosen: Collection[str], chosen_before: Collection[str]) -> Settings:
    """The settings to continue a run with, or an error if `wanted` is another experiment.

    `chosen` and `chosen_before` name the settings that a user gave, now and when the run began. The others
    came from presets, which change between releases, and keep their stored values.
    """
    old, new = flatten(stored.model_dump()), flatten(wanted.model_dump())
    clashes = [
        f"{key} is {old.get(key, 'unset')} there and {new.get(key, 'unset')} here"
        for key in dict.fromkeys([*NAMES, *chosen, *chosen_before])
        if key not in ADJUSTABLE and old.get(key) != new.get(key)
    ]
    if clashes:
        raise AnotherExperiment(
            f"The run folder holds another experiment: {'; '.join(clashes)}. "
            "Repeat that run's options to resume it, or give another --run-dir."
        )
    return validate(Settings, nest(old | {key: new[key] for key in ADJUSTABLE if key in chosen})).with_spaces(
        stored.spaces
    )
