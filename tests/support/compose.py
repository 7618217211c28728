"""A compose project of its own, and the faults that can be dealt to it."""

import json
import os
import subprocess
import time
from pathlib import Path

from helpers import wait_for

ROOT = Path(__file__).parents[2]
ROLES = ("actor", "learner", "replay", "evaluator")
SERVICES = ("actor", "learner", "redis", "head")
FAULTS = [*(f"kill {role}" for role in ROLES), *(f"restart {service}" for service in SERVICES), "cut off actor"]
CUT_SECONDS = 30


def docker(*arguments, check=True, **options):
    done = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert not (check and done.returncode), f"docker {arguments}: {done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


class Compose:
    def __init__(self, name, *files, **variables):
        self.name, self.variables = name, variables
        self._files = [word for file in files or ["docker-compose.yml"] for word in ("-f", file)]

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind:
            print(self("logs", "--timestamps", "--tail", 40))
        self("--profile", "*", "down", "--volumes", "--timeout", 1)

    def __call__(self, *arguments):
        return docker("compose", "-p", self.name, *self._files, *arguments, cwd=ROOT, env=os.environ | self.variables)

    def containers(self, service):
        return self("ps", "--all", "--quiet", service).split()

    def scale(self, actors):
        self("up", "--detach", "--no-recreate", "--no-deps", "--scale", f"actor={actors}", "actor")

    def read(self, name):
        """A file of the run, or nothing while the learner's container is down."""
        return docker("exec", f"{self.name}-learner-1", "cat", f"/runs/main/{name}", check=False)

    def status(self):
        return json.loads(self.read("status.json") or '{"state": null}')

    def until(self, condition):
        def met():
            time.sleep(0.7)
            status = self.status()
            return status["state"] == "training" and condition(status) and status

        return wait_for(met, "the cluster")

    def training(self, actors, restarts=0):
        """The status, once every role is up and both the frames and the updates have grown since."""
        up = self.until(lambda s: s["actors"] == actors == len(s["processes"]) - 3 and s["restarts"] >= restarts)
        return self.until(lambda s: s["frames"] > up["frames"] and s["updates"] > up["updates"])

    def suffer(self, fault):
        """Deal one of FAULTS. Returns the seconds from it, or from a reconnection, until every role works."""
        before, began = self.status(), time.monotonic()
        verb, _, target = fault.rpartition(" ")
        if verb == "kill":
            process = next(p for p in before["processes"] if p["role"] == target)
            docker("exec", self._container_at(process["node"]), "sh", "-c", f"kill -KILL {process['pid']}")
        elif verb == "restart":
            docker("restart", self.containers(target)[0])
        else:
            container, network = self.containers(target)[0], f"{self.name}_default"
            docker("network", "disconnect", network, container)
            time.sleep(CUT_SECONDS)
            docker("network", "connect", network, container)
            began = time.monotonic()
        counted = verb != "restart" or target == "actor"  # otherwise no role dies, or the learner saves first
        if fault == "restart head":
            wait_for(lambda: "healthy" in self("ps", "head", "--format", "{{.Health}}").split(), "the head")
        self.training(before["actors"], before["restarts"] + counted)
        return time.monotonic() - began

    def _container_at(self, ip):
        network = json.loads(docker("network", "inspect", f"{self.name}_default"))[0]
        return next(name for name, on in network["Containers"].items() if on["IPv4Address"].startswith(f"{ip}/"))
