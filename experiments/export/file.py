"""Writes a run's policy as an ONNX file, after checking that the file plays as the agent does."""

import io
import json
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...agents.agent import Agent
from ...config.errors import BadInput, RunFailure
from ...config.extras import require_extra
from ...envs.faults import Faults, Rebuilding
from ...envs.guard import START_FACTOR, guarded
from ...envs.gym import Conforming
from ...envs.make import protocol
from ...envs.names import is_atari
from ...envs.text import RECIPE
from ...tracking.files import check_suffix, write_atomically, writing
from ..evaluation.trained import TrainedAgent
from .bonuses import GROWING
from .graph import MASK, Given, PolicyStep

OPSET = 18
CHECKED_STEPS = 100
TOLERANCE = 1e-3  # of the largest value
MIN_AGREEMENT = 0.9  # of the steps: rounding may tip one of the bonus's thresholds

USAGE = (
    "Call it once for each step of one episode. `reward` came with the observation, and `previous_action` led to it; "
    "both are 0 at first. Each input in `state` starts an episode as zeros of that shape and type, and then takes the "
    "output next_NAME of the call before. `action` is the index of the largest of `q_values`."
)
MASKED = (
    f" `{MASK}` has a 1 for each of `actions` that is allowed now, and a 0 for the rest, whose values are minus "
    "infinity. If it allows none, `action` is one past the last."
)
ATARI = (
    "Repeat each action for 4 frames and add up their raw rewards. The observation is the pixelwise maximum of the "
    "last 2 of those frames, in ALE's greyscale, shrunk to 84x84 by area averaging and rounded. Stack no frames."
)
INSIDE = (
    "Give the observation unscaled. The graph does the rest: one-hot categories, embeddings, pooling, whitening, frame "
    "stacks, the reward's scale and the intrinsic reward. A text is given as numbers, which its `tokens` describe."
)


def export(
    run: Path,
    output: Path,
    tell: Callable[[str], None],
    *,
    checkpoint: int | str = "last",
    mixture: int | str | None = None,
) -> dict[str, Any]:
    """Returns the file's metadata."""
    check_suffix(output, "The file", [".onnx"])
    require_extra("onnx", "ngu export")
    trained = TrainedAgent(run, mixture, 0, checkpoint, tell)
    network = trained.settings.network.model_copy(update={"precision": "float32", "shortcuts": False})
    agent = Agent(trained.settings.model_copy(update={"network": network}), trained.spec)
    agent.load_weights(trained.saved.weights().blob)
    given = [Given(reader) for reader in trained.readers]
    step = PolicyStep(agent, given, trained.mixture, trained.saved.progress.bonus_statistics)
    metadata = _describe(trained, step)
    try:
        model = _trace(step, metadata)
        agreement = _agreement(model, step, trained)
    except (BadInput, RunFailure):
        raise
    except Exception as error:  # a user's own network may use anything
        cause = str(error).strip().partition("\n")[0]
        raise BadInput(f"This agent cannot be exported: {cause}. Play it with ngu.api.load.") from error
    if agreement < MIN_AGREEMENT:
        raise BadInput(
            f"This agent cannot be exported: in a trial, the file's values were the agent's at only {agreement:.0%} of "
            "the steps. Its network probably computes outside torch, or branches on values. Play it with ngu.api.load."
        )
    with writing(output, "file"):
        write_atomically(output, model)
    return metadata


def _describe(trained: TrainedAgent, step: PolicyStep) -> dict[str, Any]:
    def form(name: str) -> dict[str, Any]:
        return {"shape": list(step.example[name].shape), "dtype": step.example[name].numpy().dtype.name}

    settings = trained.settings
    return {
        "env": settings.env,
        "agent": settings.agent,
        "frames": trained.saved.progress.frames,
        "mixture": trained.mixture,
        "usage": USAGE + MASKED * trained.spec.masked,
        "preprocessing": f"{ATARI} {INSIDE}" if is_atari(settings.env) else INSIDE,
        "protocol": protocol(settings),
        "observation": {
            part.name: form(part.name) | {"path": list(part.reader.path)} | ({"tokens": RECIPE} if part.text else {})
            for part in step.given
        },
        "actions": [np.asarray(trained.action_of(index)).tolist() for index in range(trained.spec.actions)],
        "epsilon": settings.evaluator.epsilon,
        "state": {name: form(name) for name in step.state_names},
    } | ({MASK: form(MASK)} if trained.spec.masked else {})


def _trace(step: PolicyStep, metadata: dict[str, Any]) -> bytes:
    import onnx

    file, growing = io.BytesIO(), {GROWING: {0: "rows"}, f"next_{GROWING}": {0: "next_rows"}}
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # that a trace may be wrong, which the trial settles
        torch.onnx.export(
            step.eval(),
            tuple(step.example.values()),
            file,  # pyright: ignore[reportArgumentType]
            input_names=list(step.example),
            output_names=step.outputs,
            dynamic_axes=growing if GROWING in step.example else None,
            opset_version=OPSET,
            dynamo=False,  # the newer exporter cannot follow the places bonus, whose shapes depend on its weights
        )
    model = onnx.load_from_string(file.getvalue())
    read = {each.name for each in model.graph.input}
    for name in (name for name in step.example if name not in read):  # so that one loop plays every agent
        value = step.example[name].numpy()
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, value.shape))
    texts = {
        key: value if isinstance(value, str) else json.dumps(value, default=str) for key, value in metadata.items()
    }
    onnx.helper.set_model_props(model, texts)
    return model.SerializeToString()


def _agreement(model: bytes, step: PolicyStep, trained: TrainedAgent) -> float:
    """The share of some steps of real play at which onnxruntime gives the agent's values."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    agreed: list[bool] = []
    faults, seconds = Faults(), trained.settings.actor.timeout_seconds * START_FACTOR
    with closing(Rebuilding(lambda: Conforming(trained.make_env()), faults, 0, seconds)) as env:
        while len(agreed) < CHECKED_STEPS:
            inputs = {name: value.numpy() for name, value in step.example.items()}
            with guarded(seconds):
                (observation, info), over = env.reset(seed=len(agreed)), False
            faults.dropped.clear()
            trained.reset()
            while not (over or faults.dropped) and len(agreed) < CHECKED_STEPS:
                inputs |= {part.name: part.take(observation) for part in step.given}
                inputs |= {MASK: trained.mask(observation, info).astype(np.int8)} if trained.mask else {}
                _, q, *state = map(np.asarray, session.run(None, inputs))
                action = trained.act(observation, float(inputs["reward"]), info)
                largest = abs(trained.q_values[np.isfinite(trained.q_values)]).max()
                agreed.append(np.allclose(q, trained.q_values, rtol=0, atol=TOLERANCE * largest))
                with guarded(seconds):
                    observation, reward, terminated, truncated, info = env.step(action)
                inputs |= {"reward": np.array(reward, np.float32), "previous_action": np.array(trained.action_index)}
                inputs, over = inputs | dict(zip(step.state_names, state, strict=True)), terminated or truncated
    return float(np.mean(agreed))
