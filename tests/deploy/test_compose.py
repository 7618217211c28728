"""The compose files on a real Docker engine."""

import json
import re
import shutil
import subprocess

import pytest
from compose import ROOT, Compose, docker
from helpers import SUPPORT, TINY, wait_for

pytestmark = pytest.mark.cluster

ARGUMENTS = "toys:Recall-v0 --set tracking.checkpoint_minutes=0.2 --set tracking.log_frames=1000"
RUN_FILES = ("status.json", "eval.json", "episodes.jsonl")
PLACED = """
import socket, gymnasium, toys

class Placed(toys.Recall):
    def step(self, action):
        return *super().step(action)[:4], {"host": int(socket.gethostname()[:4], 16)}  # its container's id

gymnasium.register("Placed-v0", Placed)
"""
STUDY = """
name = "two runs"
envs = ["placed:Placed-v0"]
agents = ["ngu"]
seeds = [0, 1]
frames = 1500
episodes = 2
[settings]
evaluator.share = 0
""" + "\n".join('{} = "{}"'.format(*pair.split("=")) for pair in TINY if not pair.startswith("evaluator"))


@pytest.fixture(scope="module", autouse=True)
def engine():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True, check=False).returncode:
        pytest.skip("no Docker engine answers")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A folder with a user's module, which only the learner's container gets to see."""
    (folder := tmp_path_factory.mktemp("compose") / "workspace").mkdir(mode=0o755)
    shutil.copy(SUPPORT / "toys.py", folder)
    (folder / "placed.py").write_text(PLACED)
    (folder / "study.toml").write_text(STUDY)
    return str(folder)


def inspect(container):
    return json.loads(docker("inspect", container))[0]


@pytest.fixture(scope="class")
def cluster(workspace):
    with Compose("ngu-test", NGU_ARGS=ARGUMENTS, NGU_WORKSPACE=workspace, NGU_DASHBOARD_PORT="18265") as cluster:
        yield cluster
        print(cluster("logs", "--timestamps", "--tail", 40))  # shown after a failure


class TestOneCluster:
    def test_it_launches_trains_scales_survives_is_monitored_and_stays_finished(self, cluster):
        cluster("up", "--detach", "--build")
        cluster("up", "--detach", "--no-recreate", "prometheus")
        cluster.training(actors=1)
        cluster.scale(3)
        assert len({p["node"] for p in cluster.training(actors=3)["processes"] if p["role"] == "actor"}) == 3
        cluster.scale(2)
        assert cluster.training(actors=2)["restarts"] == 0

        found = [inspect(container) for container in cluster("ps", "--quiet").split()]
        published = [on for c in found for ons in (c["HostConfig"]["PortBindings"] or {}).values() for on in ons]
        assert published == [{"HostIp": "127.0.0.1", "HostPort": "18265"}]
        assert cluster("exec", "-T", "learner", "id", "-u").strip() == "1000"
        secrets = [cluster("exec", "-T", "head", "cat", f"/secrets/{name}") for name in ("ray-token", "redis-password")]
        assert [len(secret) for secret in set(secrets)] == [64, 64]
        assert not any(secret in json.dumps(found) + cluster("logs") for secret in secrets)
        assert "NOAUTH" in docker("exec", *cluster.containers("redis"), "redis-cli", "-p", 6380, "ping", check=False)

        panels = json.loads((ROOT / "deploy/grafana/dashboards/training.json").read_text())["panels"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        assert len(queries) == 14

        def ask(query):
            return cluster("exec", "-T", "prometheus", "promtool", "query", "instant", "http://127.0.0.1:9090", query)

        for query in queries:
            wait_for(lambda query=query: re.search(r"=> -?\d", ask(query)), query)
        assert "=> 2 @" in ask("max(ray_ngu_replay_ratio_target)")
        wait_for(lambda: cluster("ps", "--format", "{{.Health}}").split() == ["healthy"] * 6, "the health checks")

        docker("kill", cluster.containers("actor")[0])
        cluster.training(actors=1)
        for fault in ("restart redis", "restart head"):
            cluster.suffer(fault)

        cluster("stop", "learner")
        assert inspect(*cluster.containers("learner"))["State"]["ExitCode"] == 143
        stopped = re.findall(r"state stopped \| frames ([\d,]+)", cluster("logs", "learner"))[-1]
        cluster.variables["NGU_ARGS"] += f" --frames {int(stopped.replace(',', '')) + 3000}"
        cluster("up", "--detach", "--no-deps", "learner")
        assert docker("wait", *cluster.containers("learner")).strip() == "0"
        assert f"Resuming at frame {stopped}" in cluster("logs", "learner")
        ended = inspect(*cluster.containers("learner"))
        assert (ended["State"]["Status"], ended["RestartCount"]) == ("exited", 0)

    def test_a_study_trains_its_runs_side_by_side_each_on_a_node_of_its_own(self, cluster):
        cluster("up", "--detach", "--build", "--wait", "--scale", "actor=2", "actor", "redis")

        def beside_the_head(*words):
            return cluster("run", "--rm", "--no-deps", "-T", "learner", *words)

        cluster("build", "learner")
        study = "ngu study study.toml --address head:6379 --jobs 2 --dir /runs/study"
        assert "2 of 2 runs are finished" in beside_the_head("sh", "-c", f"{study} || ! tail -n 40 /runs/study/logs/*")
        hosts = []
        for run in beside_the_head("find", "/runs/study", "-name", "eval.json", "-printf", "%h\\n").split():
            status, scored, log = (beside_the_head("cat", f"{run}/{name}") for name in RUN_FILES)
            status, scored, *episodes = map(json.loads, [status, scored, *log.splitlines()])
            assert (status["state"], len(scored["scores"])) == ("finished", 2)
            assert status["updates"] > 20
            hosts += {episode["info"]["host"] for episode in episodes if episode["source"] == "actor"}
        assert sorted(hosts) == sorted(int(container[:4], 16) for container in cluster.containers("actor"))


def test_a_worker_file_joins_a_cluster_that_is_open_to_its_network(workspace):
    variables = {"NGU_ARGS": ARGUMENTS, "NGU_WORKSPACE": workspace}
    variables["NGU_HEAD"] = json.loads(docker("network", "inspect", "bridge"))[0]["IPAM"]["Config"][0]["Subnet"]
    variables["NGU_HEAD"] = variables["NGU_HEAD"].partition("/")[0].removesuffix("0") + "1"  # this machine, on docker0
    with Compose("ngu-test", "docker-compose.yml", "deploy/compose.lan.yml", **variables) as cluster:
        cluster("up", "--detach", "--build", "--scale", "actor=0")
        token = cluster("exec", "-T", "head", "cat", "/secrets/ray-token")
        with Compose("ngu-test-worker", "deploy/compose.worker.yml", RAY_AUTH_TOKEN=token, **variables) as worker:
            worker("up", "--detach", "--build")
            assert cluster.training(actors=1)["weight_staleness"] < 100


def test_the_gpu_override_changes_the_learner_alone():
    both = Compose("ngu-test", "docker-compose.yml", "deploy/compose.gpu.yml")
    services = json.loads(both("config", "--format", "json"))["services"]
    assert set(services) == {"head", "redis", "learner", "actor"}
    assert [name for name, service in services.items() if "gpu" in json.dumps(service.get("deploy"))] == ["learner"]
