import json
import re
import tomllib
from pathlib import Path

import pytest
from helpers import TINY, rows_of, sets, settings_for

from ngu import api
from ngu.cli.options import RunOptions
from ngu.config.explain import commented
from ngu.envs.make import make_plain
from ngu.experiments.evaluation import scoring
from ngu.experiments.studies.plan import plan, read_study
from ngu.tracking.folder import RunFolder

STICKY = "env_args.repeat_action_probability=0.25", "env_args.noop_max=0"


@pytest.mark.parametrize(
    ("pairs", "name", "repeat", "no_ops", "actions"),
    [
        ((), "ngu", 0, 30, 6),
        (("protocol=Sticky",), "sticky", 0.25, 0, 6),
        (("protocol=sticky", "size=paper"), "sticky", 0.25, 0, 18),
        (("protocol=atari100k", "size=paper"), "atari100k", 0, 30, 6),
        (STICKY, "sticky", 0.25, 0, 6),
        (STICKY[:1], "sticky with noop_max=30", 0.25, 30, 6),
        (("protocol=sticky with noop_max=30",), "sticky with noop_max=30", 0.25, 30, 6),
        (("protocol=sticky", "env_args.noop_max=30"), "sticky with noop_max=30", 0.25, 30, 6),
        (STICKY[1:], "ngu with noop_max=0", 0, 0, 6),
        (("frames=400k",), "ngu", 0, 30, 6),
    ],
)
def test_a_protocols_name_says_how_the_emulator_is_set(pairs, name, repeat, no_ops, actions):
    settings = settings_for("Pong", *pairs)
    game = make_plain(settings)
    assert (settings.protocol, settings.env_args["noop_max"]) == (name, no_ops)
    assert (game.ale.getFloat("repeat_action_probability"), game.action_space.n) == (repeat, actions)
    assert (settings.frames == 400_000) == ("atari100k" in name or "frames=400k" in pairs)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["Pong", "--protocol", "stiky"], "Did you mean sticky"),
        (["CartPole-v1", "--protocol", "sticky"], "for Atari games"),
        (["Pong", "--protocol", "atari100k", "--frames", "1M"], "ends at 400,000 frames"),
        (["Pong", "--protocol", "sticky", "--env-arg", "repeat_action_probability=0"], "played by ngu with noop_max=0"),
        (["Pong", "--protocol", "ngu with noop_max=5", "--env-arg", "noop_max=6"], "Remove noop_max from"),
    ],
)
def test_a_protocol_that_cannot_hold_is_refused(ngu, words, cause):
    result = ngu("train", *words)
    assert (result.status, cause in result.err, Path("runs").exists()) == (2, True, False)


def test_the_flag_beats_a_printed_file(ngu):
    Path("pong.toml").write_text(ngu("config", "Pong", "--agent", "dqn").out)
    printed = tomllib.loads(ngu("config", "Pong", "--config", "pong.toml", "--protocol", "sticky").out)
    assert (printed["protocol"], printed["env_args"]["repeat_action_probability"]) == ("sticky", 0.25)


def test_a_printed_files_protocol_cannot_be_edited_alone_and_gives_way_to_an_argument(tmp_path):
    def protocol_of(text, *env_arg):
        path.write_text(text)
        return RunOptions("Pong", config=path, env_arg=list(env_arg)).settings(print)[0].protocol

    path, whole = tmp_path / "pong.toml", commented(settings_for("Pong"), atari=True)
    assert protocol_of(whole) == "ngu"
    assert protocol_of(whole, "repeat_action_probability=0.25") == "sticky with noop_max=30"
    edited = whole.replace('protocol = "ngu"', 'protocol = "sticky"')
    with pytest.raises(api.BadInput, match="Remove repeat_action_probability and noop_max from"):
        protocol_of(edited)
    assert protocol_of(re.sub(r"(?m)^(repeat_action_probability|noop_max) = .*", "", edited)) == "sticky"


def test_a_studys_protocol_is_for_its_atari_games(tmp_path):
    text = 'name = "S"\nenvs = ["Pong", "CartPole-v1"]\nagents = "dqn"\nseeds = [0]\nframes = 1M\nProtocol = "sticky"'
    (path := tmp_path / "s.toml").write_text(text)
    assert [run.settings.protocol for run in plan(read_study(path))] == ["sticky", ""]
    path.write_text(text.replace('"Pong", ', ""))
    with pytest.raises(api.BadInput, match="the study has none"):
        plan(read_study(path))


def test_a_run_names_its_protocol_and_is_scored_under_another_with_its_own_actions(ngu, monkeypatch):
    capped = "sticky with max_num_frames_per_episode=40"
    options = ["Pong", "--agent", "dqn", "--serial", "--frames", 400, "--run-dir", "run", *sets(*TINY)]
    options += ["--env-arg", "max_num_frames_per_episode=40", "--env-arg", "full_action_space=true"]
    assert ngu("train", *options, "--protocol", "sticky").status == 0
    assert RunFolder(Path("run")).manifest()["protocol"]["name"] == capped
    assert {row["cut"] for row in rows_of("run/episodes.jsonl")} == {True}
    assert "protocol is sticky" in ngu("train", *options).err

    asked = [ngu("config", "Pong", "--run-dir", "run", "--changed", "--protocol", name) for name in ("sticky", "ngu")]
    assert [(each.status, "another experiment" in each.err) for each in asked] == [(0, False), (2, True)]

    stored = Path("run/config.toml")
    stored.write_text(stored.read_text().replace(f'protocol = "{capped}"\n', ""))  # as earlier releases wrote it
    own = json.loads(ngu("eval", "run", "--episodes", 2, "--json").out)
    assert [own[key] for key in ("protocol", "trained_protocol", "cut", "mean_uncut")] == [capped, capped, 2, None]

    played, build = [], scoring.evaluator_of
    monkeypatch.setattr(scoring, "evaluator_of", lambda *a, **k: played.append(a[0].env_args) or build(*a, **k))
    other = ngu("eval", "run", "--episodes", 1, "--protocol", "atari100k with max_num_frames_per_episode=8")
    assert played == [
        {"full_action_space": True, "repeat_action_probability": 0, "noop_max": 30, "max_num_frames_per_episode": 8}
    ]
    assert all(
        words in " ".join(other.out.split()) for words in ("atari100k with", f"trained under {capped}", "1 of 1")
    )
