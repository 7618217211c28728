"""Starting a run from another run's weights."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...agents.messages import LearnerState, Weights
from ...config.errors import BadInput
from ...config.settings import Settings
from ...config.spaces import UNRECORDED, Part, Spaces
from ...config.text import flatten
from ...envs.make import Probe, probe
from ...replay.service import Replay, no_replay
from ...tracking.checkpoints import Checkpoints, Progress
from ...tracking.folder import RunFolder
from ...tracking.kept import pick_weights

if TYPE_CHECKING:
    from torch import Tensor

    from ...agents.agent import Agent

Tell = Callable[[str], None]

WHITENING = ("inputs.centre", "inputs.gain", "inputs.moments")
WHITENING_COUNT = 10_000  # observations that the parent's count for elsewhere, so that the new ones soon prevail


@dataclass(frozen=True)
class Inheritance:
    record: dict[str, Any]  # the manifest's `parent`
    weights: bytes
    bonus_statistics: dict[str, float]

    def save(self, checkpoints: Checkpoints, settings: Settings) -> None:
        """As a checkpoint at frame 0, after which the run no longer needs its parent."""
        from ...agents.agent import dump_tensors

        replay = Replay(settings, settings.seed).snapshot(0) if settings.has_replay else no_replay()
        learner = LearnerState(Weights(0, self.weights), dump_tensors({}))
        checkpoints.save(Progress(bonus_statistics=self.bonus_statistics), learner, *replay)


def require_parent(folder: RunFolder, parent: Path | None, which: int | str) -> None:
    """The command that began a run resumes it. Any other would lose the run or ignore `parent`."""
    if parent is None and which != "last":
        raise BadInput("--init-checkpoint picks the weights of --init-from RUN. Give that too, or leave it out.")
    if parent is not None and folder.holds_run():
        known = folder.manifest().get("parent", {})
        if str(parent.resolve()) != known.get("run") and str(parent) != known.get("given"):
            raise BadInput(
                f"--init-from starts a new run, and {folder.path} already holds one. Give another --run-dir."
            )


def spaces_like(parent: Path, settings: Settings, ours: Spaces) -> Spaces:
    """`ours` as the parent's weights expect them, if it has the same parts. The user's own `readings` stand."""
    theirs = RunFolder(parent).settings()
    if theirs.spaces == UNRECORDED and not settings.readings:
        theirs = theirs.with_spaces(probe(settings.with_spaces(UNRECORDED)).spaces)
    by_path, models = {part.path: part for part in ours.parts}, (theirs.spaces or UNRECORDED).parts
    if by_path.keys() != {model.path for model in models}:
        return ours
    pairs = [(by_path[model.path], model) for model in models]
    if settings.readings or not all(_reads_like(*pair) for pair in pairs):
        return replace(ours, parts=tuple(part for part, _ in pairs))
    return replace(ours, parts=tuple(replace(m, space=p.space, bounds=p.bounds) for p, m in pairs))


def _reads_like(part: Part, model: Part) -> bool:
    """It must be the same kind of space, and for an image or a grid have as many axes. Its ids must all be known."""
    if model.ids and part.ids:
        fits = model.ids[0] <= part.ids[0] and sum(part.ids) <= sum(model.ids) and part.tokens <= model.tokens
    else:
        fits = (part.space, part.bounds) == (model.space, model.bounds) or not (
            model.ids or (part.reading == "category" and part.ids)
        )
    ours, theirs = (re.findall(r"\w+", each.space.partition(")")[0]) for each in (part, model))  # kind, then sides
    return fits and ours[0] == theirs[0] and (model.height_axis is None or len(ours) == len(theirs))


def inheritance_due(
    folder: RunFolder, parent: Path | None, which: int | str, settings: Settings, probed: Probe, tell: Tell
) -> Inheritance | None:
    """For a new run that has a parent, or one whose start was cut short before it had saved the parent's weights."""
    if folder.holds_run():
        known = folder.manifest().get("parent")
        if not known or any(folder.path.glob("checkpoints/*/state.json")):
            return None
        parent, which = Path(known["run"]), known["checkpoint"]
    return parent and inherit(parent, which, settings, probed, tell)


def inherit(parent: Path, which: int | str, settings: Settings, probed: Probe, tell: Tell) -> Inheritance:
    """Take each of the parent's layers that has the same name and shapes here, and list them."""
    import safetensors.torch
    import torch

    from ...agents.agent import Agent

    theirs = RunFolder(parent).settings()
    saved, picked = pick_weights(parent, which, tell, "--init-checkpoint")
    same_task = all(getattr(theirs, key) == getattr(settings, key) for key in ("env", "env_args", "wrappers"))
    same_task &= theirs.spaces in (UNRECORDED, probed.spaces)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # a pool of threads would not survive the driver's fork
    try:
        agent = Agent(settings, probed.spec)
        agent.inputs.update(agent.inputs(torch.tensor(probed.observations)))
        loaded, new = _load_layers(agent, safetensors.torch.load(saved.weights().blob), same_task=same_task)
        if "q.encoder" in loaded and "q.centred" in new:  # it adds nothing at first, so the child plays as the parent
            for weight in agent.q.get_submodule("centred.join").parameters():
                weight.data.zero_()
        blob = agent.dump_weights()
    finally:
        torch.set_num_threads(threads)
    ours = flatten(settings.model_dump())
    shaping = {
        k: v for k, v in flatten(theirs.model_dump()).items() if k in ("agent", "size") or k.startswith("network.")
    }
    unlike = [f"{key}={value}" for key, value in shaping.items() if ours.get(key) != value]
    hint = f" The parent has {', '.join(unlike[:4])}." if unlike else ""
    if not any(layer.startswith("q.") for layer in loaded):
        fix = "Give the new run the parent's agent, size and network settings, and an environment of the same kind."
        raise BadInput(f"No layer of the network in {parent} fits this one.{hint} {fix}")
    tell(f"From {parent} at frame {saved.progress.frames:,}.\nLoaded: {', '.join(loaded)}.")
    tell(f"New: {', '.join([*new, 'the optimisers', 'replay'])}.{hint if new else ''}")
    scales = {name: getattr(theirs.learner, name) for name in ("reward_log", "clip_rewards", "rescale_values")}
    if flags := [f"--set learner.{k}={str(v).lower()}" for k, v in scales.items() if v != getattr(settings.learner, k)]:
        tell(f"The parent's values are on another scale. To keep it, begin again with {' '.join(flags)}.")
    if (peaks := theirs.bonus.peaks) != settings.bonus.peaks and theirs.bonus.kind == settings.bonus.kind == "places":
        flag = f"--set bonus.peaks={str(peaks).lower()}"
        tell(
            f"The parent finds the agent in another way, so that is learned again. To keep it, begin again with {flag}."
        )
    record = {"run": str(parent.resolve()), "given": str(parent), "env": theirs.env, "checkpoint": picked}
    record |= {"frames": saved.progress.frames, "loaded": loaded, "new": new}
    return Inheritance(record, blob, saved.progress.bonus_statistics if same_task else {})


def _load_layers(agent: "Agent", theirs: dict[str, "Tensor"], *, same_task: bool) -> tuple[list[str], list[str]]:
    """The layers that were loaded, and those that stay new.

    On another task only trained weights and the whitening that they expect carry over. The rest describes the old
    task: its scenes, its counts, its remembered returns and its rewards' scale.
    """
    layers: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in agent.state_dict().items():
        layers[name.rpartition(".")[0] if name.count(".") > 1 else name][name] = tensor
    trained, fitting = dict(agent.named_parameters()), {}

    def fits(name: str, ours: "Tensor") -> bool:
        if name not in theirs:
            return False
        if ours.numel() == 0:  # a store, of which only the rows in use are saved
            rows = len(trained.get(name, theirs[name]))
            return same_task and theirs[name].shape[1:] == ours.shape[1:] and len(theirs[name]) <= rows
        return theirs[name].shape == ours.shape

    for layer, tensors in layers.items():
        general = same_task or layer in WHITENING or any(name in trained for name in tensors)
        fitting[layer] = general and all(fits(name, tensor) for name, tensor in tensors.items())
    agent.load_state_dict({name: theirs[name] for layer in layers if fitting[layer] for name in layers[layer]}, False)
    if not same_task:
        agent.inputs.moments.count.clamp_(max=WHITENING_COUNT)
    return _briefly(fitting, True), _briefly(fitting, False)


def _briefly(fitting: dict[str, bool], wanted: bool) -> list[str]:
    """The `wanted` layers. A part such as q.encoder is named whole if all its layers are."""
    names = []
    for part, group in groupby(sorted(fitting), lambda layer: ".".join(layer.split(".")[:2])):
        layers = list(group)
        chosen = [layer for layer in layers if fitting[layer] == wanted]
        names += [part] if chosen == layers else chosen
    return names
