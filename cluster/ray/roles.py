"""The driver's side of the roles on Ray: starts them and keeps them supplied with calls."""

import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

import ray
from ray.exceptions import RayError

from ...agents.exploration.bandit import Advice
from ...agents.messages import LearnerState, Report, Weights
from ...replay.service import ReplayState, ReplayStats, Segment, no_replay
from ...tracking.checkpoints import Checkpoint
from ..judge import MIN_EVALUATION_STEPS
from ..limits import cores
from ..machine import actor_count
from ..roles import Dashboard, Launch, Process, Reached, Trial
from ..supervision.restarts import Lost
from ..supervision.silence import HURRY
from .hosted import Call, Hosted, Nodes
from .inference import HostedServer
from .membership import Membership
from .metrics import RayMetrics
from .players import CALLS_IN_FLIGHT, Players
from .replay import host_replay
from .weights import HostedStore, RayWeights
from .workers.base import SLICE_SECONDS
from .workers.learner import GradientWorker, LearnerWorker

__all__ = ["MIN_EVALUATION_STEPS", "Call", "RayRoles"]

GPU_WAIT_SECONDS = 15  # the learner of a run that has just died may still hold it
POLL_SECONDS = 0.25
DRAIN_SECONDS = 15


class RayRoles:
    """Replay, the evaluator and the weights stay on the driver's node, as does the learner unless it takes a GPU."""

    concurrent = True

    def __init__(self, launch: Launch, dashboard: Dashboard | None, *, shared: bool = False) -> None:
        """`shared` says that the cluster was there before the run, and may gain and lose nodes."""
        self.dashboard, self._launch, self._shared = dashboard, launch, shared
        self._cluster = Membership(str(ray.get_runtime_context().gcs_address))
        settings, self._nodes = launch.settings, Nodes.of(self._cluster)
        self._takes_gpu = self._finds_gpu()
        gpu = settings.device == "cuda" or bool(launch.device and launch.device.is_gpu)
        self._local_actors = actor_count(settings, gpu=gpu)
        self._store, channel = None, launch.channel
        if channel is None:
            self._store = HostedStore(self._nodes.own, launch.restarted)
            channel = RayWeights(self._store.handle)
        self._channel = channel
        self._metrics = RayMetrics()
        self._lag = 0.0
        self._told_of_no_cores, self._told_of_no_room = False, (0, 0)
        served = settings.acts_centrally(gpu=gpu or (shared and self._takes_gpu))
        self._server = HostedServer(launch, channel) if served else None
        self._start_learning(launch.checkpoint)
        self._players = Players(launch, self._channel, self._inlet, served=served)
        self.scale(launch.settings.actors)
        self._players.supply(0, launch.bonus_statistics)  # they are built while replay is read
        self._restore_replay(launch.checkpoint)

    def _finds_gpu(self) -> bool:
        """Whether the learner is to ask Ray for one. Ray's list is read first, since that spares importing torch."""
        device = self._launch.settings.device
        if device == "cpu" or "GPU" not in ray.cluster_resources():
            return device == "cuda" and self._shared
        deadline = time.monotonic() + GPU_WAIT_SECONDS
        while device == "auto" and ray.available_resources().get("GPU", 0) < 1:
            if time.monotonic() > deadline:
                self._launch.tell("No GPU of the cluster is free, so the learner takes none. --device cuda would wait.")
                return False
            time.sleep(1)
        return True

    def rewind(self, checkpoint: Checkpoint | None) -> None:
        for role in reversed(self._central):
            role.kill()
        self._start_learning(checkpoint)
        self._restore_replay(checkpoint)
        self._players.attach(self._inlet)

    def _start_learning(self, saved: Checkpoint | None) -> None:
        launch, own = self._launch, self._nodes.own
        self._replay, worker = None, GradientWorker
        if launch.settings.has_replay:
            self._replay, worker = host_replay(launch, own), LearnerWorker
        state, replay = saved and saved.learner(), self._replay and self._replay.handle
        arguments = launch.settings, launch.probe, launch.take_seed(), state, 0, replay, self._channel
        node = None if self._takes_gpu else own
        self._learner = Hosted(worker, "learner", node, *arguments, num_gpus=int(self._takes_gpu))
        self._central = [*(self._replay.hosts if self._replay else ()), self._learner]
        self._inlet = replay or self._learner.handle  # what actors send to
        if self._server:
            self._server.follow(self._learner)
        self._supply_learner()
        if self._takes_gpu and self._shared:
            launch.tell("The learner starts on the first GPU of the cluster that is free.")

    def _restore_replay(self, saved: Checkpoint | None) -> None:
        if saved and self._replay:
            self._replay.restore(saved)

    def _ask(self, role: Hosted, method: str, *arguments: Any) -> Any:
        seconds = self._launch.settings.learner.timeout_seconds
        return role.ask(method, *arguments, seconds=seconds, hurried=self._launch.stopping)

    def scale(self, actors: int) -> None:
        if self._shared:
            with suppress(RayError):  # if the head stays silent, this process is ended
                self._nodes = Nodes.of(self._cluster)
            if not (self.cores() or self._told_of_no_cores):
                self._launch.tell("No node offers a core for actors yet. Training goes on when a worker joins.")
            self._told_of_no_cores = not self.cores()
        if self._store:
            self._store.tend()
        wanted, room = actors or (self.cores() if self._shared else self._local_actors), self.room()
        if wanted > room and self.cores() and self._told_of_no_room != (wanted, room):
            self._told_of_no_room = wanted, room
            later = " The others start as nodes join." * self._shared
            self._launch.tell(f"Memory holds {room} of the {wanted} actors.{later}")
        self._players.arrange(wanted, self._nodes, self._room_by_node())

    def room(self) -> int:
        return sum(self._room_by_node().values())

    def _room_by_node(self) -> dict[str, int]:
        nodes, room = self._nodes, self._launch.room
        if not self._shared:
            return {nodes.own: room.actors}
        return {node: int(nodes.memory[node] // room.actor_bytes) for node, cpus in nodes.cpus.items() if cpus}

    def cores(self) -> int:
        return int(sum(self._nodes.cpus.values())) if self._shared else cores()

    def advance(
        self, steps_left: int, bonus_statistics: dict[str, float], advice: Advice | None = None
    ) -> list[Report]:
        self._supply_learner()
        if self._server:
            self._server.tend(self._players.connect)
        self._players.supply(steps_left, bonus_statistics, advice)
        return self._collect(POLL_SECONDS, [*self._players.all, *self._central])

    def weights(self) -> Future[Weights]:
        return self._learner.handle.scored_weights.remote().future()

    def evaluate(self, trial: Trial, steps: int) -> list[Report]:
        return self._collect(0, self._players.evaluate(trial, steps))

    def _supply_learner(self) -> None:
        for _ in range(CALLS_IN_FLIGHT - len(self._learner.calls)):
            self._learner.work(("training", "waiting for actors"))

    def drain(self) -> list[Report]:
        reports = self._finish([self._learner, *(role for role in self._players.all if role.answered)])
        if self._replay is None and self._learner.answered:  # the actors' last gradients came after its last report
            self._supply_learner()
            reports += self._finish([self._learner])
        return reports

    def _finish(self, roles: list[Hosted]) -> list[Report]:
        """Wait a while for their open calls."""
        reports: list[Report] = []
        deadline = time.monotonic() + DRAIN_SECONDS / (HURRY if self._launch.stopping() else 1)
        deadline += CALLS_IN_FLIGHT * (self._players.slice_seconds - SLICE_SECONDS)
        while time.monotonic() < deadline and any(role.calls for role in roles):
            reports += self._collect(POLL_SECONDS, roles)
            live = {self._learner, *self._players.all}
            roles = [role for role in roles if role in live]
        return reports

    def _collect(self, seconds: float, roles: list[Hosted]) -> list[Report]:
        learner, hurried = self._learner, self._launch.stopping()
        if learner.calls:
            learner.require_answer(learner.unanswered, self._launch.settings.learner.timeout_seconds, hurried=hurried)
        references = [reference for role in roles for reference in role.references]
        ready = set(ray.wait(references, num_returns=len(references), timeout=seconds)[0]) if references else set()
        learning = [report for role in self._central for report in role.collect(ready)]
        return learning + self._players.collect(ready, learner.first_answered)

    def replay_stats(self) -> ReplayStats:
        stats = ReplayStats(lag=not self._learner.waiting)
        if self._replay:
            stats = self._replay.stats()
        self._lag += 0.2 * (stats.lag - self._lag)
        return stats

    def bottleneck(self) -> str:
        return "learner" if self._lag > 0.5 else "actors"

    def inference_batch(self) -> float | None:
        return self._server and self._server.batch

    def processes(self) -> list[Process]:
        """Of the roles that are up and working."""
        found = []
        for role in [*self._players.all, *(self._server.hosts if self._server else ()), *reversed(self._central)]:
            if role.process and (role.answered or role.process.role == "replay"):
                node = self._nodes.addresses.get(str(role.node)) if self._shared else None
                local = role.node == self._nodes.own or not self._shared
                found.append(replace(role.process, node=node or role.process.node, local=local))
        return found

    def export(self, status: dict[str, Any], metrics: dict[str, float]) -> None:
        self._metrics.export(status, metrics)

    def snapshot(self, saved_sequences: int) -> tuple[LearnerState, ReplayState, Segment]:
        return self._learner_state(), *self._replay_snapshot(saved_sequences)

    def reach(self, saved_sequences: int) -> Reached:
        learner = replay = None
        with suppress(Lost):
            learner = self._learner_state()
        with suppress(Lost):
            replay = self._replay_snapshot(saved_sequences)
        return Reached(learner, replay)

    def _learner_state(self) -> LearnerState:
        if self._takes_gpu and self._shared and self._learner.process is None:
            raise Lost("No GPU has come free for the learner.")
        return self._ask(self._learner, "state")

    def _replay_snapshot(self, saved_sequences: int) -> tuple[ReplayState, Segment]:
        return self._replay.snapshot(saved_sequences) if self._replay else no_replay()
