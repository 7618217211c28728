"""The script for one run over several nodes, with stand-ins for Slurm's commands."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from commands import NGU, Training, stand_ins
from helpers import TINY, sets, wait_for

from ngu.tracking.checkpoints import Checkpoints

SCRIPT = Path(__file__).parents[2] / "deploy/slurm/train.sbatch"
SRUN = 'echo $$ > step; while [[ $1 == --* ]]; do shift; done; exec "$@"'
HEAD = """import signal, socket, sys
signal.signal(signal.SIGINT, lambda *_: sys.exit(print("head ended", file=open("events", "a"))))
server = socket.create_server(("127.0.0.1", int(sys.argv[1].split(":")[1])))
signal.pause()"""
PRETEND = f"""case $1 in
head) exec {sys.executable} -c '{HEAD}' "$2";;
worker) exec sleep 600;;
train) trap 'sleep 0.3; echo saved >> events; exit 143' TERM; printf '%s|' "$@" > words; while sleep 0.05; do :; done;;
esac"""


def job_variables(folder, ngu):
    """The job's id decides its ports, so it is one whose ports are free."""
    for job in range(os.getpid() % 4000, 5000):
        try:
            with socket.create_server(("127.0.0.1", 20000 + job)), socket.create_server(("127.0.0.1", 25000 + job)):
                return stand_ins(folder, srun=SRUN, ngu=ngu) | {"SLURM_JOB_ID": str(job), "NGU_HEAD": "127.0.0.1"}
        except OSError:
            continue


@pytest.mark.parametrize(("sent", "to"), [(signal.SIGUSR1, "script"), (signal.SIGTERM, "workers")])
def test_it_saves_before_the_head_ends_and_comes_back_when_time_is_up(tmp_path, sent, to):
    variables = job_variables(tmp_path, PRETEND)
    with subprocess.Popen([SCRIPT, "Pong", "--run-dir", "my run"], cwd=tmp_path, env=variables) as job:
        wait_for(
            lambda: all(path.exists() and path.read_text() for path in (tmp_path / "words", tmp_path / "step")), "it"
        )
        os.kill(job.pid if to == "script" else int((tmp_path / "step").read_text()), sent)
    assert (job.returncode, (tmp_path / "events").read_text()) == (143, "saved\nhead ended\n")
    port = 20000 + int(variables["SLURM_JOB_ID"])
    assert (tmp_path / "words").read_text() == f"train|Pong|--run-dir|my run|--address|127.0.0.1:{port}|"
    assert (tmp_path / "requeued").exists() == (sent == signal.SIGUSR1)


@pytest.mark.cluster
def test_a_real_run_saves_when_every_process_of_the_job_is_signalled(tmp_path):
    variables = [f"{name}={value}" for name, value in job_variables(tmp_path, f'exec {" ".join(NGU)} "$@"').items()]
    launcher = ["env", *variables, "bash", "-c", f'exec {SCRIPT} "$@"']  # `train` becomes its $0
    with Training(tmp_path / "run", "toys:Recall-v0", "--actors", 1, *sets(*TINY), launcher=launcher) as run:
        live = run.until(lambda status: status["updates"] > 30)
        assert (live["shared_cluster"], 1 < live["max_actors"] < 4096) == (True, True)
        for process in run.processes():
            process.terminate()
        assert run.wait() == 128 + signal.SIGTERM, run.output
        wait_for(lambda: not run.processes(), "the processes to end", 30)
    assert not any(words in run.output for words in ("could not be saved", "Error"))
    assert Checkpoints(run.folder).latest(pytest.fail).progress.frames == run.status()["frames"] >= live["frames"]
