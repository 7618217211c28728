"""The command as a process of its own."""

import contextlib
import json
import os
import subprocess
import sys
import uuid

import psutil
from helpers import SUPPORT, wait_for

NGU = [sys.executable, "-m", "ngu.cli"]
SHORT = "from ngu.cluster.supervision import silence; silence.FROZEN_SECONDS = 6; silence.HURRY = 1"
IMPATIENT = [sys.executable, "-c", f"{SHORT}; from ngu.cli.main import main; main()"]


def stand_ins(folder, **programs):
    """The variables of a Slurm task, with these programs first on its path."""
    for name, body in (programs | {"scontrol": 'echo "$@" > requeued'}).items():
        (folder / name).write_text(f"#!/bin/bash\n{body}\n")
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "SLURM_JOB_ID": "77", "SLURM_ARRAY_TASK_COUNT": "2"}


class Command:
    """A command in the background. Every process that it starts carries its mark, and ends with the `with`."""

    def __init__(self, log, *words):
        self._log, self._mark = log, uuid.uuid4().hex
        with log.open("w") as file:
            self.process = subprocess.Popen(
                list(map(str, words)),
                cwd=log.parent,
                env=os.environ | {"PYTHONPATH": str(SUPPORT), "NGU_TEST_MARK": self._mark, "SPT_NOENV": "1"},
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._log.read_text()

    def processes(self):
        everything = psutil.process_iter(["environ"])
        return [p for p in everything if (p.info["environ"] or {}).get("NGU_TEST_MARK") == self._mark]

    def until_it_says(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None, text)
        assert text in self.output, self.output

    def wait(self):
        return self.process.wait(timeout=300)


class Training(Command):
    def __init__(self, folder, *options, launcher=NGU):
        self.folder = folder
        super().__init__(folder.with_suffix(".log"), *launcher, "train", *options, "--run-dir", folder)

    def status(self):
        path = self.folder / "status.json"
        return json.loads(path.read_text()) if path.exists() else {"state": None}

    def until(self, condition):
        """The first status of a training run that meets `condition`."""

        def met():
            assert self.process.poll() is None, self.output
            status = self.status()
            return status["state"] == "training" and condition(status) and status

        return wait_for(met, "the run")
