"""`ngu config`: descriptions, origins, changes, stored runs and warnings."""

import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest
from helpers import SUPPORT, TINY, Rig, sets, settings_for, tiny

from ngu.config import explain
from ngu.config.layers import AGENTS
from ngu.config.resolve import KNOWN_KEYS, resolve
from ngu.config.settings import Settings
from ngu.config.text import flatten, read_pairs
from ngu.config.unread import unread


def facts(result):
    assert result.status == 0, result.err
    return dict(re.findall(r"^  (\w+(?: by)?) +(.*)", result.out, re.MULTILINE))


def test_every_printed_setting_stands_under_its_description_and_reads_back(ngu):
    text = ngu("config", "Pong").out
    lines = text.splitlines()
    assigned = [number for number, line in enumerate(lines) if re.match(r"\w+ = ", line)]
    assert len(assigned) > 100
    assert all(re.fullmatch(r"# \S.{10,}\.", lines[number - 1]) for number in assigned)
    assert Settings.model_validate(tomllib.loads(text)) == settings_for("Pong")


def test_a_users_keywords_are_printed_as_they_were_given():
    settings = settings_for("CartPole-v1", "env_args.a b='x\"# y'", "env_args.Grid=[[1, 2], []]", "env_args.t.u=1")
    printed = tomllib.loads(explain.commented(settings, atari=False))
    assert printed["env_args"] == {"a b": 'x"# y', "Grid": [[1, 2], []], "t": {"u": 1}}


def test_the_manuals_reference_is_up_to_date():
    assert (SUPPORT.parents[1] / "docs/settings.md").read_text() == explain.reference(), "run `make docs`"


@pytest.mark.parametrize(
    ("key", "value", "layer"),
    [
        ("learner.max_gradient_norm", "40", "default"),
        ("replay.length", "16", "size (small)"),
        ("network.width", "64", "suite (gymnasium at small)"),
        ("network.stack", "4", "preset (dqn)"),
        ("Replay.Ratio", "1.5", "file (mine.toml)"),
        ("learner.batch_size", "7", "flag"),
        ("seed", "3", "flag"),
        ("env_args.sutton_barto_reward", "true", "flag"),
    ],
)
def test_explain_names_the_layer_that_won(ngu, key, value, layer):
    Path("mine.toml").write_text("replay.ratio = 1.5\nlearner.batch_size = 5")
    options = "--agent", "dueling", "--config", "mine.toml", "--seed", 3, "--env-arg", "sutton_barto_reward=true"
    found = facts(ngu("config", "CartPole-v1", *options, *sets("learner.batch_size=7"), "--explain", key))
    assert (found["value"], found["set by"]) == (value, layer)


def test_a_file_that_can_be_read_only_once_keeps_its_layer(ngu):
    reader, writer = os.pipe()  # as the shell's <(...) gives
    os.write(writer, b"replay.ratio = 1.5")
    os.close(writer)
    found = facts(ngu("config", "CartPole-v1", "--config", f"/dev/fd/{reader}", "--explain", "replay.ratio"))
    os.close(reader)
    assert (found["value"], found["set by"]) == ("1.5", f"file (/dev/fd/{reader})")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("replay.ratio", "a number, above 0 and at most 1,000"),
        ("noise.kind", "factorised, independent"),
        ("dictionary.key_size", "a whole number, at least 1 and at most 8,192"),
        ("bonus.kind", "ngu, places, rnd, icm, or module:Class for one of your own"),
    ],
)
def test_explain_gives_the_range(ngu, key, words):
    assert facts(ngu("config", "CartPole-v1", "--explain", key))["range"] == words


@pytest.mark.parametrize(
    ("key", "hint"), [("learner.lerning_rate", "learner.learning_rate"), ("ratio", "replay.ratio")]
)
def test_explain_refuses_an_unknown_key_with_a_hint(ngu, key, hint):
    result = ngu("config", "CartPole-v1", "--explain", key)
    assert (result.status, f"Did you mean {hint}?" in result.err) == (2, True)


def test_changed_holds_just_the_changes(ngu):
    assert tomllib.loads(ngu("config", "CartPole-v1", "--changed").out) == {}
    printed = ngu("config", "CartPole-v1", "--changed", "--seed", 2, *sets("replay.ratio=3", "replay.length=16")).out
    assert tomllib.loads(printed) == {"seed": 2, "replay": {"ratio": 3}}


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("env", ["Pong", "CartPole-v1"])
def test_the_changes_alone_give_the_same_settings(env, agent):
    atari, settings = env == "Pong", settings_for(env, f"agent={agent}", "noise.enabled=true", "bonus.embedding_size=8")
    printed = explain.commented(settings, atari=atari, only=explain.changed(settings, atari=atari))
    assert resolve(env, flatten(tomllib.loads(printed)), atari=atari) == settings


def test_the_changes_alone_keep_the_bonus_and_what_its_preset_held():
    beta = settings_for("Pong").mixtures.beta
    assert beta != settings_for("Pong", "bonus.kind=ngu").mixtures.beta
    for pairs in ["bonus.kind=places", "bonus.embedding_size=16"], ["bonus.kind=ngu", f"mixtures.beta={beta}"]:
        settings = settings_for("Pong", *pairs)
        printed = explain.commented(settings, atari=True, only=explain.changed(settings, atari=True))
        assert resolve("Pong", flatten(tomllib.loads(printed)), atari=True) == settings


def test_a_run_folder_gives_its_stored_settings_without_its_options(ngu):
    shutil.copytree(SUPPORT / "format-1", "run")
    stored = tomllib.loads(Path("run/config.toml").read_text())
    command = "config", stored["env"], "--run-dir", "run"
    assert flatten(tomllib.loads(ngu(*command).out)).items() >= flatten(stored).items()
    assert tomllib.loads(ngu(*command, "--frames", "9M").out)["frames"] == 9_000_000
    assert facts(ngu(*command, "--explain", "network.width"))["set by"].startswith("flag")
    assert facts(ngu(*command, "--explain", "network.shortcuts"))["set by"] == "preset (as stored in the run)"
    for other in (("config", "Pong", "--run-dir", "run"), (*command, *sets("network.width=5"))):
        assert "another experiment" in ngu(*other).err
    assert "holds no run" in ngu("config", "CartPole-v1", "--run-dir", "nothing").err


@pytest.mark.parametrize(
    ("agent", "pair", "warned"),
    [
        ("dqn", "dictionary.capacity=77", True),
        ("nec", "dictionary.capacity=77", False),
        ("ngu", "actor_critic.value_weight=0.5", True),
        ("a3c", "replay.capacity=999", True),
        ("r2d2", "noise.kind=independent", True),
        ("r2d2", "bonus.episodic=false", False),
        ("rnd", "bonus.neighbours=3", True),
        ("ngu", "bonus.neighbours=3", False),
        ("ngu", "learner.n_step=3", True),
    ],
)
def test_a_setting_that_the_agent_never_reads_is_named_on_stderr(ngu, agent, pair, warned):
    result = ngu("config", "CartPole-v1", "--agent", agent, "--set", pair)
    assert result.status == 0
    assert (f"{agent} never reads {pair.partition('=')[0]}" in result.err) == warned == bool(result.err)


@pytest.mark.parametrize(
    ("env", "chosen", "warned"),
    [
        ("Pong", {"readings.observation": "vector"}, ["readings.observation"]),
        ("CartPole-v1", {"readings.observation": "vector", "evaluator.episodes": 3}, []),
        ("Pong", {"evaluator.share": 0, "evaluator.episodes": 3}, ["evaluator.episodes"]),
        ("Pong", {"tracking.keep_count": 3}, ["tracking.keep_count"]),
        ("Pong", {"tracking.keep_count": 3, "tracking.keep_frames": 9}, []),
    ],
)
def test_a_setting_that_the_run_has_no_use_for_is_named(env, chosen, warned):
    told = []
    resolve(env, chosen, atari=env == "Pong", tell=told.append)
    assert re.findall(r"never reads (\S+),", "".join(told)) == warned


def test_in_a_whole_file_only_an_edited_setting_is_warned_of(ngu):
    Path("all.toml").write_text(
        ngu("config", "CartPole-v1", "--agent", "dqn").out.replace("key_size = 32", "key_size = 8")
    )
    assert re.findall(r"never reads (\S+),", ngu("config", "CartPole-v1", "--config", "all.toml").err) == [
        "dictionary.key_size"
    ]


@pytest.mark.parametrize(("env", "agent"), [*(("CartPole-v1", agent) for agent in AGENTS), ("Pong", "agent57")])
def test_changing_every_number_that_is_called_unread_changes_nothing(env, agent):
    def trained(chosen):
        rig = Rig(resolve(env, chosen, atari=env == "Pong"))
        for _ in range(3):
            made = rig.parcel()
            rig.learner.update(rig.batch(made)) if rig.settings.has_replay else rig.learner.apply(made)
        return rig.learner.state()

    chosen = read_pairs([*TINY, f"agent={agent}", "learner.n_step=3", "actor.envs=1"], "--set")
    settings = resolve(env, chosen, atari=env == "Pong")
    values = flatten(settings.model_dump())
    chosen |= {"bonus.kind": settings.bonus.kind} if settings.bonus.enabled else {}
    numbers = [key for key in unread(settings, KNOWN_KEYS) if type(values[key]) in (int, float) and values[key]]
    assert len(numbers) > 10
    others = {key: values[key] + 1 if isinstance(values[key], int) else values[key] / 2 for key in numbers}
    at_least_1 = "noise.frontier_spread", "replay.emphasis"  # half of these is out of range
    others |= {key: 2.0 for key in numbers if key in at_least_1}
    assert trained(chosen | others) == trained(chosen)


@pytest.mark.parametrize(("backtrack", "idle"), [(0, {"frontier", "frontier_spread"}), (0.3, {"frontier_spread"})])
def test_without_a_handover_only_a_backtrack_reads_the_frontier(backtrack, idle):
    settings = resolve("Pong", {"agent": "agent57", "noise.handover": 0, "noise.backtrack": backtrack}, atari=True)
    found = unread(settings, ["noise.frontier", "noise.frontier_spread"], atari=True)
    assert set(found) == {f"noise.{name}" for name in idle}


def test_an_old_way_to_choose_ngus_bonus_still_does_and_prints_the_explicit_one(ngu):
    old, explicit = (ngu("config", "Pong", *sets("bonus.embedding_size=8", *more)) for more in ([], ["bonus.kind=ngu"]))
    assert old.out == explicit.out
    assert ("--set bonus.kind=ngu" in old.err, explicit.err) == (True, "")
    kept = ngu("config", "Pong", *sets("bonus.embedding_size=8", "bonus.kind=places"))
    assert tomllib.loads(kept.out)["bonus"]["kind"] == "places"
    assert "never reads bonus.embedding_size" in kept.err


def test_a_lone_mixture_acts_alike_whatever_the_spread_of_its_handover():
    def actions(spread):
        rig = Rig(tiny("mixtures.count=1", "noise.handover=5", "noise.epsilon=0.5", f"noise.frontier_spread={spread}"))
        return rig.codec.open(rig.parcel().blobs)["rows"]["action"].tolist()

    assert actions(1) == actions(10)
