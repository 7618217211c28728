import json
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from made_runs import evaluate, report, rows, write_run

from ngu.experiments.reports.formats import Table
from ngu.experiments.reports.statistics import estimate, interquartile_mean, verdict

PONG = -20.7, 14.6  # random and human


@pytest.mark.parametrize(
    ("values", "mean"), [([7], 7), ([1, 2, 9], 4), ([100, 2, 4, 0], 3), ([9, 1, 2, 3, 4, 5, 6, 0], 3.5)]
)
def test_the_interquartile_mean(values, mean):
    assert interquartile_mean(np.array(values, float)) == mean


def test_the_bootstrap_draws_within_each_environment_and_covers_the_truth():
    flat = estimate([[1, 1, 1], [3, 3, 3]])
    assert (flat.low, flat.iqm, flat.high) == (2, 2, 2)
    random = np.random.default_rng(0)
    found = [estimate(random.normal(size=(3, 20)).tolist()) for _ in range(60)]
    assert 50 <= sum(each.low < 0 < each.high for each in found) < 60


# From rliable 1.2.0, with 10,000 resamples. It takes equal seeds only, so the last case's were repeated up to 30.
@pytest.mark.parametrize(("games", "iqm", "interval"), [
    ([[1.19, 0.45, 0.23, 0.04, 0.16], [0.79, 0.53, 0.26, 0.95, 1.29], [1.02, 1.48, 0.86, 3.37, 0.82]],
     0.7633333333333332, (0.55, 1.0333)),
    ([[0.15, 0.62, 0.36, 0.14, 0.41, 0.23], [0.68, 1.69, 0.77, 0.57, 1.02, 0.56], [1.19, 1.64, 0.19, 0.42, 1.66, 0.09],
      [1.7, 3.74, 1.73, 3.38, 0.98, 3.93], [2.84, 2.16, 0.83, 4.13, 1.01, 1.97]],
     1.066875, (0.8212, 1.3707)),
    ([[0.1, 0.33, 0.57, 0.26, 0.27], [0.33, 0.61, 0.79, 1.78, 0.07, 0.4, 1.38, 0.28, 0.69, 2.38],
      [1.72, 3.08, 2.48, 0.86, 2.68, 0.78]],
     0.7313043478260868, (0.523, 1.1389)),
])  # fmt: skip
def test_the_estimate_is_rliables(monkeypatch, games, iqm, interval):
    monkeypatch.setattr("ngu.experiments.reports.statistics.RESAMPLES", 20_000)
    found = estimate(games)
    assert found.iqm == pytest.approx(iqm)
    assert (found.low, found.high) == pytest.approx(interval, abs=0.012)


def test_more_seeds_on_an_easy_game_make_no_winner():
    easy, hard = [0.9, 0.95, 1.0, 1.05, 1.1], [0.0, 0.05, 0.1, 0.15, 0.2]
    found = {"a": estimate([easy * 4, hard]), "b": estimate([easy, hard * 4])}
    assert [each.iqm for each in found.values()] == pytest.approx([0.55, 0.55])
    assert "overlap" in verdict(found)


def test_scores_curves_and_settings(ngu):
    runs = [write_run(f"a{seed}", score, "agent=agent57", f"seed={seed}") for seed, score in enumerate([3, 8])]
    runs += [write_run(f"b{rate}", -7, "agent=dqn", f"replay.ratio={rate}") for rate in (1, 2)]
    page = report(ngu, *runs, runs[0])
    first, *others = rows("scores")
    assert [first[key] for key in ("agent", "seeds", "mean", "lowest", "highest")] == [
        "agent57",
        "2",
        "5.5",
        "3.0",
        "8.0",
    ]
    assert float(first["human_normalised"]) == pytest.approx((5.5 - PONG[0]) / (PONG[1] - PONG[0]))
    assert [row["agent"] for row in others] == ["dqn, replay.ratio=1.0", "dqn, replay.ratio=2.0"]
    own = [row for row in rows("curves") if (row["agent"], row["seed"]) == ("agent57", "1")]
    by_time = [
        (float(row["x"]), float(row["value"])) for row in own if (row["measure"], row["axis"]) == ("score", "minutes")
    ]
    assert (by_time[0][1], by_time[-1]) == (3, (pytest.approx(100 / 60, rel=0.02), 8))
    assert {row["value"] for row in own if row["measure"] == "mixture_1"} == {"1.0"}
    assert {row["setting"]: row["agent57"] for row in rows("settings")}["bandit.enabled"] == "True"
    assert "repeat_action_probability = 0" in page
    assert {path.stem for path in Path("out/r_files").glob("*.svg")} == {
        "intervals-1", "evaluation-Pong", "learning-Pong", "bonus-Pong", "bandit-Pong",
    }  # fmt: skip
    assert Path("out/r_files/learning-Pong.pdf").read_bytes().startswith(b"%PDF")
    assert (
        r"dqn, replay.ratio=1.0 & 1 & 1,000 & $-$7 & $-$7 & $-$7 & 38.8\% &"
        in Path("out/r_files/scores.tex").read_text()
    )
    assert not re.search(r"""(src|href)=["'](?!data:|#)""", page)


@pytest.mark.parametrize(
    ("seeds", "gap", "frames", "said"),
    [
        (4, 10, 1000, "Too few seeds"),
        (5, 10, 1000, "ngu is ahead"),
        (5, 1, 1000, "overlap"),
        (5, 10, 2000, "not ranked"),
    ],
)
def test_a_winner_needs_enough_seeds_equal_runs_and_a_clear_gap(ngu, seeds, gap, frames, said):
    runs = [write_run(f"a{seed}", seed + gap, f"seed={seed}", frames=frames) for seed in range(seeds)]
    runs += [write_run(f"b{seed}", seed, "agent=dqn", f"seed={seed}") for seed in range(seeds)]
    page = report(ngu, *runs, drawn=[])
    assert said in page
    assert ("is ahead" in page) == ("is ahead" in said)


def test_a_failed_run_changes_no_other_environments_scores_and_stops_its_own_ranking(ngu):
    cartpole = {"env": "CartPole-v1"}
    runs = [evaluate(write_run(f"a{seed}", 0, f"seed={seed}", **cartpole), 500 + seed) for seed in range(5)]
    runs += [evaluate(write_run(f"b{i}", 99, "agent=dqn", f"seed={i}", **cartpole), 250) for i in range(5)]
    assert "ngu is ahead" in report(ngu, *runs, write_run("c", 0, env="Acrobot-v1", state="failed"), drawn=[])
    assert [(row["mean"], row["basis"]) for row in rows("scores")][::2] == [
        ("502.0", "evaluation score"),
        ("0.0", "training score"),
    ]
    Path(write_run("d", 0, "agent=r2d2", state="failed", **cartpole), "episodes.jsonl").unlink()
    assert "is ahead" not in report(ngu, *runs, "d", drawn=[])


def test_other_sizes_and_one_seed_with_other_actors_are_not_pooled(ngu):
    runs = [write_run(f"a{count}/run", 10, f"actors={count}") for count in (1, 8)]
    report(ngu, *runs, write_run("b/run", 20, "size=paper"), drawn=[])
    labels = ["ngu, small, actors=1", "ngu, small, actors=8", "ngu, paper"]
    assert [row["agent"] for row in rows("intervals")] == labels
    assert [[row[label] for label in labels] for row in rows("settings") if row["setting"] == "actors"] == [list("180")]


def test_the_maze_is_scored_by_coverage_whatever_the_users_matplotlibrc(ngu):
    episode = {"frames": 1000, "score": 0, "mixture": 0, "source": "actor", "info": {"coverage": 0.25}}
    Path(write_run("run", 0, env="DiscoMaze-v0"), "episodes.jsonl").write_text(json.dumps(episode) + "\n")
    with matplotlib.rc_context({"axes.formatter.use_mathtext": True}):
        assert "mathdefault" not in report(ngu, evaluate("run", 0, coverage=0.75))
    assert [(row["mean"], row["basis"]) for row in rows("scores")] == [("0.75", "evaluation coverage")]
    assert {row["value"] for row in rows("curves") if row["measure"] == "score"} == {"0.25"}


def test_users_text_stays_text(ngu):
    hostile = '<script>alert("$x^$")</script> {{ 1 }} 迷宮'
    Path("study").mkdir()
    write_run("study/=1+1", -3, f"env_args.name='{hostile}'", env="CartPole-v1")
    runs = [{"folder": "=1+1", "variant": hostile, "per_seed": []}]
    Path("study/study.json").write_text(json.dumps({"name": hostile, "runs": runs}))
    page = report(ngu, "study")
    assert "<script" not in page
    assert "<h1>&lt;script&gt;alert(&#34;$x^$&#34;)&lt;/script&gt; {{ 1 }} 迷宮</h1>" in page
    assert [(row["folder"], row["score"]) for row in rows("runs")] == [("'=1+1", "-3.0")]
    assert f"ngu ({hostile})" in ElementTree.parse("out/r_files/learning-CartPole-v1.svg").getroot().itertext()


def test_users_text_stays_text_in_latex():
    table = Table(["a_b", "score"], [["[1] \\input{x} 5% & $y^2$ #~ <a|b>\n\n--", None]])
    assert table.as_latex(table.columns).splitlines()[2:5:2] == [
        r"a\_b & score \\",
        r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \$y\textasciicircum{}2\$ \#\textasciitilde{} "
        r"\textless{}a\textbar{}b\textgreater{}  {-}{-} & -- \\",
    ]


def test_a_study_with_no_run_yet_has_a_page(ngu):
    Path("study.json").write_text(json.dumps({"name": "S", "runs": [{"folder": "a", "variant": "", "per_seed": []}]}))
    assert "Runs not started: 1" in report(ngu, ".")


def test_a_run_that_has_only_just_begun_and_bad_input(ngu):
    Path(write_run("run", 0), "episodes.jsonl").unlink()
    for name in ("metrics.jsonl", "status.json"):
        Path("run", name).unlink()
    assert "No episode has ended yet" in report(ngu, "run")
    for words, cause in ((["nothing"], "neither a run nor a study"), (["run", "--output", "run/config.toml"], ".html")):
        result = ngu("report", *words)
        assert result.status == 2
        assert cause in result.err
