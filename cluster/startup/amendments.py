"""Resuming a run with changed settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ...config.changes import PACE, Change, safe_keys, with_changes
from ...config.errors import AnotherExperiment
from ...config.resolve import ADJUSTABLE, resume, validate
from ...config.settings import Settings
from ...config.text import flatten, nest
from ...envs.names import identify
from ...tracking.checkpoints import Checkpoints
from ...tracking.folder import RunFolder


def resumed(
    folder: RunFolder, wanted: Settings, chosen: Sequence[str], change: Mapping[str, Any], *, repeated: bool = True
) -> Settings:
    """The settings to go on with. Earlier changes stay, whether the command names the old value, the new or none.

    With `repeated`, the options that began the run must be given again.
    """
    stored, history = folder.settings(), folder.changes()
    settings = with_changes(stored, change)
    old, new, asked = (flatten(each.model_dump()) for each in (stored, settings, wanted))
    for key in {*change, *(past.key for past in history)} & {*safe_keys(stored), *ADJUSTABLE}:
        if key not in chosen or asked[key] in [new[key], *(past.old for past in history if past.key == key)]:
            asked[key] = old[key]
    before = _to_repeat(folder, wanted.env) if repeated else []
    try:
        settings = resume(stored, validate(Settings, nest(asked)), chosen, before)
    except AnotherExperiment as error:
        more = "To go on with another setting, use --change KEY=VALUE, or start a new run with --init-from RUN."
        raise AnotherExperiment(f"{error} {more}") from None
    return with_changes(settings, change)


def _to_repeat(folder: RunFolder, env: str) -> list[str]:
    """How the environment is built need not be said again."""
    remembered = ("wrappers", "env_args.") if identify(env).factory else ("wrappers",)
    return [key for key in folder.manifest()["chosen"] if not key.startswith(remembered)]


def record_changes(
    folder: RunFolder, checkpoints: Checkpoints, settings: Settings, keys: Sequence[str], tell: Callable[[str], None]
) -> None:
    """Note those of `keys`, and of the keys changed before, that differ from the stored settings.

    Call it just before `settings` are stored.
    """
    keys = list(dict.fromkeys([*keys, *(past.key for past in folder.changes())]))
    saved = checkpoints.previous
    frames = saved.progress.frames if saved else 0
    old, new = flatten(folder.settings().model_dump()), flatten(settings.model_dump())
    fresh = [Change(key, old.get(key), new[key], frames) for key in keys if old.get(key) != new[key]]
    # A run that has gone back to an earlier checkpoint has its changes from there on.
    earlier = [Change(past.key, past.old, past.new, min(past.frames, frames)) for past in folder.changes()]
    earlier = [past for past in earlier if past not in fresh]
    if any(change.key in PACE for change in fresh) and settings.has_replay:
        checkpoints.reopen_accounts(settings)
    if fresh or earlier:
        folder.amend_manifest(changes=[asdict(change) for change in earlier + fresh])
    for change in earlier:
        tell(f"Changed earlier: {change}.")
    for change in fresh:
        tell(f"Changing {change}.")
