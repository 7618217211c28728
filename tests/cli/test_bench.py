import json

from ngu.cli.display import console, speeds
from ngu.experiments import bench


def test_bench_reports_every_figure_as_json_and_as_a_table(ngu, monkeypatch):
    """Only the output is checked here. Speed is for the benchmark itself to tell."""
    resolve = bench.resolve
    fewer = {"actor.envs": 2, "learner.batch_size": 2}
    monkeypatch.setattr(bench, "resolve", lambda game, chosen, atari: resolve(game, fewer | chosen, atari=atari))
    monkeypatch.setattr(bench, "TURN_SECONDS", 0.001)
    figures = json.loads(ngu("bench", "--json", "--rounds", 1, "--game", "pong").out)
    assert (figures["game"], figures["size"]) == ("Pong", "small")
    assert all(figures[key] > 0 for key in ("emulator", "actor", "actor_plain", "learner", "learner_plain"))
    assert 20 < figures["replay_bytes_per_step"] < 400
    with (out := console()).capture() as shown:
        out.print(speeds(figures | {"actor": 1500, "emulator": 2000}))
    assert "0.75 x the emulator" in shown.get()


def test_bench_refuses_what_it_cannot_measure(ngu):
    for options, message in (("--size huge", "There is no size huge"), ("--game CartPole-v1", "needs an Atari game")):
        refused = ngu("bench", *options.split())
        assert (refused.status, message in refused.err) == (2, True)
