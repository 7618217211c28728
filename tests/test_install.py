"""The package, installed outside the checkout, in a folder that holds the user's own modules."""

import json
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from commands import Training
from helpers import TINY, rows_of, sets, wait_for

ROOT = Path(__file__).parents[1]
PIP = ["-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]

USERS_ENV = """
import pathlib, time
import gymnasium, models, toys
assert models.OWNER == "user"
print("hello from the user's module")

class Mine(toys.Recall):
    episodes = 0

    def reset(self, **options):
        self.episodes += 1
        while self.episodes > 100 and pathlib.Path(__file__).with_name("hold").exists():
            time.sleep(0.05)
        return super().reset(**options)

gymnasium.register("Mine-v0", Mine)
"""


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture
def source(tmp_path):
    """The working tree, as a repository of its own."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    copy = tmp_path / "source"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "copy"]):
        run("git", *step, cwd=copy)
    return copy


def install(what, tmp_path):
    """A new environment that borrows this one's libraries, but not its link to the checkout. Gives its `ngu`."""
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (next(home.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    run(home / "bin/python", *PIP, "install", "--ignore-installed", *OFFLINE, what)
    for name in ("models", "config", "agents"):
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'")
    (tmp_path / "envs.py").write_text(USERS_ENV)
    shutil.copy(ROOT / "tests/support/toys.py", tmp_path)
    return home / "bin/ngu"


def test_from_a_wheel_it_learns_through_ray_on_its_defaults(source, tmp_path):
    run(sys.executable, *PIP, "wheel", *OFFLINE, "-w", tmp_path, source)
    shutil.rmtree(source)
    ngu = install(next(tmp_path.glob("*.whl")), tmp_path)
    (tmp_path / "hold").touch()  # or else, on a busy machine, the run may end before the evaluator has started
    with Training(tmp_path / "run", "envs:Mine-v0", "--frames", 30_000, "--actors", 2, launcher=[ngu]) as training:
        live = training.until(lambda status: len(status["processes"]) == 5)
        (tmp_path / "hold").unlink()
        assert sorted(p["role"] for p in live["processes"]) == ["actor", "actor", "evaluator", "learner", "replay"]
        assert len({p["pid"] for p in live["processes"]}) == 5
        assert training.wait() == 0, training.output
        wait_for(lambda: not training.processes(), "the processes to end", 30)
    assert live["dashboard_url"] in training.output
    assert "time left" in training.output
    assert not Path(live["dashboard_token_file"]).parent.exists()
    status = training.status()
    assert status["state"] == "finished"
    assert status["updates"] > 5
    assert 30_000 <= status["frames"] < 30_200
    assert status["replay_ratio"] == pytest.approx(status["replay_ratio_target"], rel=0.02)
    episodes = rows_of(training.folder / "episodes.jsonl")
    assert {episode["source"] for episode in episodes} == {"actor", "evaluator"}
    assert all(episode["info"]["real_home"] for episode in episodes)
    assert sum(episode["score"] for episode in episodes[-300:]) > 0.7 * 300  # so weights reached the actors
    assert json.loads(run(ngu, "eval", "run", "--json", "--episodes", "50", cwd=tmp_path))["scores"] == [1] * 50


def test_from_a_git_url_it_trains_serially_without_ray_and_saves_on_sigint(source, tmp_path):
    commit = run("git", "rev-parse", "HEAD", cwd=source)
    ngu = install(f"git+{source.as_uri()}", tmp_path)
    shutil.rmtree(source)
    with Training(tmp_path / "run", "envs:Mine-v0", "--serial", *sets(*TINY), launcher=[ngu]) as training:
        training.until(lambda status: status["updates"] > 5)
        assert not any("/ray/" in mapped.path for p in training.processes() for mapped in p.memory_maps())
        training.process.send_signal(signal.SIGINT)
        assert training.wait() == 128 + signal.SIGINT, training.output
    [state] = training.folder.glob("checkpoints/*/state.json")
    assert json.loads(state.read_text())["progress"]["frames"] == training.status()["frames"]
    assert json.loads((training.folder / "manifest.json").read_text())["commit"] == commit
