import json
import signal
import subprocess
from pathlib import Path

import pytest
from commands import NGU, Command, stand_ins
from helpers import TINY, contents, wait_for

from ngu import api
from ngu.config.errors import BadInput
from ngu.experiments.studies.run import open_study
from ngu.experiments.studies.shards import Shard, working_on

SCRIPT = Path(__file__).parents[2] / "deploy/slurm/study.sbatch"
STUDY = (
    'name = "S"\nenvs = "CartPole-v1"\nagents = "dqn"\nseeds = [0]\nframes = 300\nepisodes = 0\n[settings]\n'
    + "".join(f"{pair}\n" for pair in TINY if not pair.endswith(("cpu", "float32")))
    + "[grid]\nlearner.learning_rate = "
)


@pytest.mark.parametrize("total", [1, 2, 7])
def test_the_shards_hold_each_run_once_and_are_even(tmp_path, total):
    (path := tmp_path / "s.toml").write_text(STUDY + "[0.1, 0.2, 0.3, 0.4, 0.5]")
    shares = [open_study(path, tmp_path, f"{k + 1}/{total}", print).runs for k in range(total)]
    assert sorted(run.settings.learner.learning_rate for runs in shares for run in runs) == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_shard_that_is_no_share_is_refused_and_an_empty_one_is_done(ngu):
    Path("s.toml").write_text(STUDY + "[0.1]")
    for text in ("0/2", "3/2", "1", "1/0", "a/b", ""):
        result = ngu("study", "s.toml", "--shard", text)
        assert (result.status, "K from 1 to N" in result.err, Path("runs").exists()) == (2, True, False)
    assert api.study("s.toml", folder="out", shard="2/2") == Path("out")
    assert len(json.loads(Path("out/study.json").read_text())["runs"]) == 1
    assert not list(Path("out").glob("Cart*"))


def test_only_calls_whose_runs_lie_apart_share_a_folder(tmp_path):
    listing = {"name": "S", "runs": [1, 2]}

    def enter(number, total, listing=listing):
        with working_on(tmp_path, Shard(number, total), listing):
            return json.loads((tmp_path / "study.json").read_text())

    with working_on(tmp_path, Shard(1, 2), listing):
        assert enter(2, 2) == listing
        for clash in [(1, 2), (1, 1), (2, 3), (2, 12), (2, 2, {"runs": [2, 1]})]:
            with pytest.raises(BadInput, match="A study is running"):
                enter(*clash)
    with working_on(tmp_path, Shard(1, 1), listing), pytest.raises(BadInput, match="A study is running"):
        enter(2, 2)
    assert enter(2, 3, {"runs": [3]}) == {"runs": [3]}


@pytest.mark.parametrize(("sent", "requeued"), [(signal.SIGTERM, []), (signal.SIGUSR1, ["requeue 77\n"])])
def test_the_slurm_script_waits_for_the_save_and_comes_back_when_time_is_up(tmp_path, sent, requeued):
    slow_saver = (
        "trap 'sleep 0.3; touch saved; exit 143' TERM\nprintf '%s|' \"$@\" > words\nwhile sleep 0.05; do :; done"
    )
    task = stand_ins(tmp_path, ngu=slow_saver) | {"SLURM_ARRAY_TASK_ID": "1", "SLURM_ARRAY_TASK_MIN": "0"}
    with subprocess.Popen([SCRIPT, "my study.toml"], cwd=tmp_path, env=task) as job:
        wait_for((tmp_path / "words").exists, "the study")
        job.send_signal(sent)
    assert (job.returncode, (tmp_path / "saved").exists()) == (143, True)
    assert (tmp_path / "words").read_text() == "study|my study.toml|--shard|2/2|"
    assert [path.read_text() for path in tmp_path.glob("requeued")] == requeued


@pytest.mark.cluster
def test_an_array_fills_one_folder_and_a_wider_grid_adds_only_what_is_new(tmp_path, ngu):
    Path("s.toml").write_text(STUDY + "[1e-4, 1e-3]")
    variables = [f"{name}={value}" for name, value in stand_ins(tmp_path, ngu=f'exec {" ".join(NGU)} "$@"').items()]

    def task(number):
        return Command(
            tmp_path / f"log{number}", "env", *variables, f"SLURM_ARRAY_TASK_ID={number}", SCRIPT, "s.toml", "--serial"
        )

    with task(1) as first, task(2) as second:
        assert (first.wait(), second.wait()) == (0, 0), first.output + second.output
    before = {run: contents(run) for run in Path("runs/S").glob("Cart*")}
    Path("s.toml").write_text(STUDY + "[1e-2, 1e-4, 1e-3]")
    said = []
    files = api.report(api.study("s.toml", serial=True, tell=said.append))
    assert said == [
        "Warning: dqn never reads bonus.width, because it has no bonus.",
        "Finished: CartPole-v1-dqn-learner.learning_rate_0.01-seed0",
    ]
    assert [contents(run) == held for run, held in before.items()] == [True, True]
    assert len((files / "scores.csv").read_text().splitlines()) == 1 + 3
