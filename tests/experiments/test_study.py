import json
import re
import signal
from pathlib import Path

import pytest
from commands import NGU, Command
from helpers import TINY, contents, wait_for

from ngu.config.errors import BadInput
from ngu.experiments.studies import run as study
from ngu.experiments.studies import schedule as room
from ngu.experiments.studies.plan import plan, read_study

ROOT = Path(__file__).parents[2]
CLEAN = 'name = "S"\nenvs = ["CartPole-v1"]\nagents = ["dqn"]\nseeds = [0, 1]\nframes = 10000000\n'
SMALL = "[settings]\n" + "".join(f"{pair}\n" for pair in TINY if not pair.endswith(("cpu", "float32")))


def planned(tmp_path, text):
    (path := tmp_path / "study.toml").write_bytes(text.encode())
    return plan(read_study(path))


def test_each_warning_about_a_setting_is_told_once(tmp_path):
    text = 'name = "S"\nenvs = "Pong"\nagents = ["ngu", "dqn"]\nseeds = [0, 1]\nframes = 1000\n'
    (path := tmp_path / "study.toml").write_text(text + "[grid]\nbonus.embedding_size = [16, 32]")
    plan(read_study(path), (told := []).append)
    swapped, unread = told
    assert "replaces the places bonus" in swapped
    assert "dqn never reads bonus.embedding_size" in unread


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        *(CLEAN.replace("10000000", frames) for frames in ("1e7", "10M", '"10M"', "10 m  # ten = 10M", "0.01B")),
        CLEAN.replace("name", "Name").replace("seeds", "SEEDS").replace("dqn", "DQN").replace("CartPole", "cartpole"),
        CLEAN.replace('["dqn"]', '"dqn"'),
        CLEAN + '[Settings]\nNoise = { Enabled = False, kind = "Factorised" }\n',
    ],
)
def test_a_file_as_people_type_it_gives_the_same_runs(tmp_path, text):
    assert [run.settings for run in planned(tmp_path, text)] == [run.settings for run in planned(tmp_path, CLEAN)]


def test_text_that_looks_like_a_value_and_a_users_own_keys_stay_as_they_are(tmp_path):
    (run, _) = planned(tmp_path, CLEAN + '[variants.\'x = 10M\']\nEnv_Args = { Map = "a = True", n = "{seed}" }')
    assert (run.variant, run.settings.env_args) == ("x = 10M", {"Map": "a = True", "n": 0})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("[0, 1]", "3"), "a count or one seed"),
        (CLEAN.replace("[0, 1]", "[1, 1]"), "listed twice"),
        (CLEAN.replace('"dqn"', '"dqn", "DQN"'), "listed twice"),
        (CLEAN.replace("[0, 1]", "[]"), "seeds"),
        (CLEAN.replace("[0, 1]", "[true]"), "seeds"),
        (CLEAN.replace("10000000", "10,000"), "no commas"),
        (CLEAN.replace("10000000", "100.000"), "mark thousands"),
        (CLEAN + '[settings]\n"noise.enabled" = true\nnoise.enabled = false', "noise.enabled is given twice"),
        (CLEAN.replace("frames", "frame"), "lacks frames"),
        (CLEAN + "Frames = 5", "both frames and Frames"),
        (CLEAN + "variant = 1", "Did you mean variants"),
        (CLEAN + "[variants.a]\nseed = 1", "variant a sets seed"),
        (CLEAN + "[variants.a]\nnoise.enable = 1", "dqn on CartPole-v1, variant a: There is no setting noise.enable"),
        (CLEAN + "[variants]\n'a/b' = {}\n'a b' = {}", "too alike"),
        (CLEAN.replace("[0, 1]", str(list(range(2001)))).replace("CartPole", "Nothing"), "2,001 runs"),
        (CLEAN + "[grid]\nlearner.learning_rat = [1e-4]", "Did you mean learner.learning_rate"),
        (CLEAN + "[grid]\nlearner.learning_rate = [1e-4, -1]", "learning_rate cannot be -1"),
        (CLEAN + "[grid]\nlearner.learning_rate = 1e-4", "Write a list"),
        (CLEAN + "[grid]\nlearner.learning_rate = []", "Write a list"),
        (CLEAN + "[grid]\nreplay.ratio = [1, 1.0]", "listed twice"),
        (CLEAN + "[grid]\nseed = [1, 2]", "sets seed"),
        (CLEAN + "[grid]\nreplay.ratio = [1]\n[variants.a]\nreplay.ratio = 2", "and the variant a set replay.ratio"),
        (CLEAN + "[grid]\n" + "".join(f"k{i} = {list(range(10))}\n" for i in range(9)), "2,000,000,000 runs"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(BadInput, match=cause):
        planned(tmp_path, text)


def test_a_grid_that_grows_or_is_respelt_keeps_its_runs_folders(tmp_path):
    def folders(grid):
        runs = planned(tmp_path, f"{CLEAN}[settings]\nreplay.ratio = 7\n[grid]\n{grid}")
        return {run.folder: (run.settings.learner.learning_rate, run.settings.replay.ratio) for run in runs}

    before = folders("learner.learning_rate = [1e-4, 1e-3]\nreplay.ratio = [1]")
    after = folders("'Replay.Ratio' = [2, 1.0]\nlearner = { learning_rate = [0.01, 0.001, 0.0001] }")
    assert before["CartPole-v1-dqn-learner.learning_rate_0.0001-replay.ratio_1.0-seed1"] == (1e-4, 1)
    assert before.items() < after.items()
    assert sorted(after.values()) == sorted([(rate, ratio) for rate in (1e-4, 1e-3, 1e-2) for ratio in (1, 2)] * 2)


def test_a_grids_values_are_typed_like_any_others(tmp_path):
    runs = planned(tmp_path, CLEAN + "[grid]\nnoise.enabled = [True,\n  FALSE]\nreplay.capacity = [100k, 1M]")
    assert [tuple(run.swept.values()) for run in runs[:4]] == [(on, n) for on in (True, False) for n in (10**5, 10**6)]


def test_any_values_of_a_grid_get_short_harmless_folders_of_their_own(tmp_path):
    values = ["a/b", "a b", "A b", "../..", "迷" * 300, "迷" * 301, [1, 2], [12]]
    runs = planned(tmp_path, f"{CLEAN}[grid]\nenv_args.Map = {json.dumps(values)}")
    assert [run.settings.env_args["Map"] for run in runs] == values * 2
    assert all(re.fullmatch(r"[\w.-]{1,120}", run.folder, re.ASCII) for run in runs)


def test_the_shipped_and_the_documented_studies_are_valid(tmp_path):
    studies = {path.stem: read_study(path) for path in (ROOT / "studies").glob("*.toml")}
    del studies["minihack"]  # to plan it, MiniHack must be installed
    sizes = {name: len(plan(study)) for name, study in studies.items()}
    assert (sizes["paper-atari57"], sizes["paper-hard-exploration"]) == (57 * 9, 6 * 9)
    (example,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/studies.md").read_text(), re.DOTALL)
    assert len(planned(tmp_path, example)) == 2 * 2 * 5 * 2 * 2


@pytest.mark.parametrize(
    ("cores", "jobs", "expected"), [(2, None, (2, ["--serial"])), (8, None, (2, ["--actors", "4"])), (8, 1, (1, []))]
)
def test_runs_share_the_cores(tmp_path, monkeypatch, cores, jobs, expected):
    monkeypatch.setattr(room.limits, "cores", lambda: cores)
    monkeypatch.setattr(room.limits, "free_memory", lambda: 10**11)
    found = room.find_room(planned(tmp_path, CLEAN), jobs, None, serial=False)
    assert (found.jobs, found.options) == expected


def test_a_late_run_that_cannot_work_is_refused_before_any_begins(ngu):
    Path("s.toml").write_text(CLEAN.replace('"CartPole-v1"', '"CartPole-v1", "Pendulum-v1"'))
    result = ngu("study", "s.toml")
    assert result.status == 2
    assert "Pendulum-v1: The environment has continuous actions" in result.err
    assert not Path("runs").exists()


def test_minutes_that_a_crash_lost_are_trained_again(tmp_path, monkeypatch):
    runs = planned(tmp_path, CLEAN + "minutes = 2")
    work = study.Study(read_study(tmp_path / "study.toml"), runs, tmp_path)
    for folder in ("logs", runs[0].folder):
        (tmp_path / folder).mkdir()
    (tmp_path / runs[0].folder / "status.json").write_text('{"state": "training", "frames": 5, "seconds": 110}')
    monkeypatch.setattr(study.subprocess, "Popen", lambda words, **_: words)
    words = next(work._steps(runs[0], room.Room(1, [], "")))
    assert float(words[words.index("--minutes") + 1]) == pytest.approx(2, abs=0.02)


@pytest.mark.cluster
def test_a_study_outlives_a_failed_run_skips_what_is_finished_and_is_reported(ngu):
    text = (
        CLEAN.replace("10000000", "300").replace("[0, 1]", "[0]").replace('"S"', '"<b>S</b>"')
        + "episodes = 2\n"
        + SMALL
    )
    Path("s.toml").write_text(text + "[variants]\nbroken = { noise.enabled = true }\n'../fine' = {}\n")
    Path("statistics.py").write_text("")
    Path("out/CartPole-v1-dqn-broken-seed0/.lock").mkdir(parents=True)
    first = ngu("study", "s.toml", "--dir", "out", "--serial")
    assert first.status == 1
    assert "Failed: CartPole-v1-dqn-broken-seed0: Cannot write to" in first.out
    fine = Path("out/CartPole-v1-dqn-.._fine-seed0")
    assert len(json.loads((fine / "eval.json").read_text())["scores"]) == 2
    assert ngu("report", "out").status == 0
    assert "Runs not started: 1" in Path("report.html").read_text()

    before = contents(fine)
    Path("out/CartPole-v1-dqn-broken-seed0/.lock").rmdir()
    second = ngu("study", "s.toml", "--dir", "out", "--serial")
    assert (second.status, contents(fine)) == (0, before)
    assert "2, of which 1 finished" in second.out
    assert ngu("report", "out").status == 0
    page = Path("report.html").read_text()
    assert "<h1>&lt;b&gt;S&lt;/b&gt;</h1>" in page
    assert "<td>evaluation score" in page

    Path("s.toml").write_text(text + "[variants]\n'../fine' = { noise.enabled = true }\n")
    changed = ngu("study", "s.toml", "--dir", "out")
    assert (changed.status, contents(fine)) == (2, before)
    assert "noise.enabled is False there" in changed.err


@pytest.mark.cluster
def test_a_signal_saves_the_live_runs_and_the_next_call_resumes_them_on_ray(tmp_path, ngu):
    text = CLEAN.replace("CartPole-v1", "toys:Counter-v0").replace("[0, 1]", "[0]") + "episodes = 1\n" + SMALL
    (tmp_path / "s.toml").write_text(text)
    run = tmp_path / "runs/S/toys_Counter-v0-dqn-seed0"
    with Command(tmp_path / "log", *NGU, "study", "s.toml", "--serial") as command:
        wait_for(lambda: (run / "metrics.jsonl").exists() and (run / "metrics.jsonl").read_text(), "a metric")
        wait_for(lambda: json.loads((run / "status.json").read_text())["state"] == "training", "training")
        assert ngu("report", "runs/S").status == 0
        assert "Runs training: 1" in Path("report.html").read_text()
        assert "A study is running" in ngu("study", "s.toml").err
        command.process.terminate()
        assert command.wait() == 128 + signal.SIGTERM
        assert not command.processes()
    stopped = json.loads((run / "status.json").read_text())
    assert stopped["state"] == "stopped"
    (tmp_path / "s.toml").write_text(text.replace("10000000", str(stopped["frames"] + 500)))
    with Command(tmp_path / "log", *NGU, "study", "s.toml") as command:
        assert command.wait() == 0, command.output
    assert f"Resuming at frame {stopped['frames']:,}" in (tmp_path / f"runs/S/logs/{run.name}.log").read_text()
