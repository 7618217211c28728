import csv
import json
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import pytest
import workshop
from helpers import TINY, rows_of, sets

from ngu import api
from ngu.config.errors import BadInput
from ngu.config.text import read_pairs
from ngu.envs.factories import name_of
from ngu.envs.gym import make_one
from ngu.envs.names import identify

WRAPPERS = 'wrappers=["workshop:Paying", "workshop.Paying(3, plus=2)", "FrameStackObservation(stack_size=2)"]'


def test_a_factory_and_its_wrappers_are_stored_and_its_info_is_reported(ngu):
    train = "train", "workshop:build", "--serial", "--run-dir", "run", *sets(*TINY)
    assert ngu(*train, "--frames", 200, "--env-arg", "length=4", *sets(WRAPPERS)).status == 0
    assert "Resuming" in ngu(*train, "--frames", 300).out
    assert {row["score"] for row in rows_of("run/episodes.jsonl")} == {4 * (3 * 1 + 2)}
    assert "another experiment" in ngu(*train, "--frames", 400, *sets("wrappers=workshop:Paying")).err
    scores = json.loads(ngu("eval", "run", "--episodes", 1, "--json").out)
    assert (scores["mean"], scores["info"]) == (20, {"success": 1, "found/keys": 3})
    assert rows_of("run/metrics.jsonl")[0]["info/success"] == 1
    assert api.load("run").make_env().observation_space.shape == (2, 4)

    assert ngu("report", "run", "--measure", "found/keys").status == 0
    [row] = csv.DictReader(Path("report_files/scores.csv").read_text("utf-8-sig").splitlines())
    assert (float(row["mean"]), row["basis"]) == (3, "training found/keys")
    refused = ngu("report", "run", "--measure", "sucess")
    assert (refused.status, "Did you mean success" in refused.err) == (2, True)


def test_an_id_keeps_its_meaning_and_a_factory_is_not_taken_for_a_stock_id():
    names = [identify(f"workshop:{name}").name for name in ("Verdict", "Verdict()", "chain", "build()")]
    assert names == ["workshop:Verdict-v0", "workshop:Verdict()", "workshop:chain", "workshop:build"]
    given = ("workshop:chain", {}), ("workshop:build", {}), ("workshop:build", {"max_episode_steps": 5})
    assert [make_one(*each).get_wrapper_attr("_max_episode_steps") for each in given] == [30_000, 27_000, 5]


def test_the_api_stores_callables_by_name(tmp_path):
    settings = read_pairs(TINY, "--set") | {"wrappers": [partial(workshop.Paying, plus=2)]}
    run = api.train(partial(workshop.build, length=3), frames=60, run_dir=tmp_path, settings=settings, serial=True)
    stored = api.load(run).settings
    assert (stored.env, stored.wrappers) == ("workshop:build", ["workshop:Paying(plus=2)"])
    assert api.evaluate(run, 1).scores == [6]
    with pytest.raises(BadInput, match="cannot be found again"):
        api.train(lambda: workshop.build(), run_dir=tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_a_scripts_own_function_needs_a_script_that_can_be_imported(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
    exec("def build(): pass", vars(main))
    with pytest.raises(BadInput, match="a module of its own"):
        name_of(main.build)
    main.__file__ = str(tmp_path / "script.py")
    Path(main.__file__).write_text("def build(): pass\nif __name__ == '__main__': pass")
    assert name_of(main.build) == ("script:build", {})


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["workshop:biuld"], "Did you mean build"),
        (["workshop:nothing"], "returned NoneType"),
        (["workshop:build", "--env-arg", "lenght=3"], "Did you mean length"),
        (["workshop:build", *sets("wrappers=workshop:Payng")], "Did you mean Paying"),
        (["workshop:build", *sets("wrappers=TimeLimit")], "max_episode_steps"),
        (["workshop:build", *sets("wrappers=TimeLimit(int(5))")], "plain values"),
        (["Pong", *sets("wrappers=workshop:Paying")], "takes no wrappers"),
    ],
)
def test_mistakes_are_named(ngu, words, cause):
    result = ngu("config", *words)
    assert (result.status, cause in " ".join(result.err.split())) == (2, True), result.err


def test_a_factory_must_build_anew():
    make_one("workshop:shared", {})
    with pytest.raises(BadInput, match="same environment twice"):
        make_one("workshop:shared", {})
