import json
import re
import sys
from pathlib import Path

import pytest
import safetensors.numpy
from helpers import EXAMPLES, TINY, rows_of, sets

from ngu.cluster.ray.user_code import user_modules

EXAMPLE = (EXAMPLES / "surprise.py").read_text()
COMMAND = re.search(r"^ngu (.*)", EXAMPLE, re.MULTILINE)[1].replace("surprise:", "my_bonus:").split()
SHORT = ["--serial", "--run-dir", "run", *sets(*TINY)]


@pytest.fixture(autouse=True)
def forget_the_module():
    yield
    sys.modules.pop("my_bonus", None)


@pytest.mark.parametrize("agent", ["ngu", "dqn"])
def test_the_example_trains_resumes_and_is_scored(ngu, agent):
    Path("my_bonus.py").write_text(EXAMPLE, encoding="utf-8-sig", newline="\r\n")
    for frames in (400, 3000):
        result = ngu(*COMMAND, "--agent", agent, *SHORT, "--frames", frames, *sets("bonus.learning_rate=0.03"))
        assert result.status == 0, result.err
    first, *_, last = rows_of("run/metrics.jsonl")
    assert 0 < last["decoder_loss"] < first["decoder_loss"] / 2
    assert 0 < last["intrinsic_reward"] < first["intrinsic_reward"] / 2
    saved = safetensors.numpy.load_file(max(Path("run").glob("checkpoints/*/weights.safetensors")))
    assert saved["bonus.network.0.weight"].shape == (8, 2)
    assert -200 <= json.loads(ngu("eval", "run", "--json", "--episodes", 1).out)["mean"] < 0
    assert Path("my_bonus.py").resolve() in user_modules("MountainCar-v0", "my_bonus:Surprise")


@pytest.mark.parametrize(
    ("change", "option", "message"),
    [
        (("", ""), "bonus.kind=my_bonus:Suprise", "Did you mean Surprise?"),
        (("", ""), "bonus.kind=my_bonus:SurpriseScorer", "subclass of ngu.memory.bonus.Bonus"),
        (("", ""), "bonus.kind=my_bonus.py:Surprise", "named without .py"),
        (("", ""), "bonus.kind=my_bonus", "module:Class"),
        (("", ""), "bonus.kind=icm", "unexpected keyword argument 'width'"),
        (("", ""), "bonus.args.wdth=2", "unexpected keyword argument 'wdth'"),
        (("class Surprise(", "class Surprise(("), "seed=0", "SyntaxError"),
        (("return reward, {", "return reward[:1], {"), "seed=0", "score must return"),
        (("return reward, {", "return reward * float('nan'), {"), "seed=0", "finite rewards"),
        ((" @ transitions.shares", ""), "seed=0", "loss must return"),
    ],
)
def test_a_faulty_bonus_is_refused_with_its_cause_before_a_folder_is_made(ngu, change, option, message):
    assert change[0] in EXAMPLE
    Path("my_bonus.py").write_text(EXAMPLE.replace(*change))
    result = ngu(*COMMAND, *SHORT, "--frames", 100, "--set", option)
    assert (result.status, message in result.err, Path("run").exists()) == (2, True, False), result.err


def test_a_bonus_may_have_no_weights_at_all(ngu):
    Path("my_bonus.py").write_text(
        "import numpy as np\n"
        "from ngu.memory.bonus import Bonus, Scorer\n"
        "class Flat(Bonus, Scorer):\n"
        "    def scorer(self, envs): return self\n"
        "    def score(self, features, first): return 2.0 * ~first, {'paid': np.full(len(first), 2.0)}\n"
    )
    assert ngu("train", "toys:Recall-v0", *SHORT, "--frames", 300, "--set", "bonus.kind=my_bonus:Flat").status == 0
    assert rows_of("run/metrics.jsonl")[-1]["paid"] == 2


def test_large_tables_and_numpy_statistics_arrive_whole(ngu):
    Path("my_bonus.py").write_text(
        "import numpy as np, torch\n"
        "from ngu.memory.bonus import Bonus, Scorer\n"
        "class Table(Bonus, Scorer):\n"
        "    def __init__(self, *given):\n"
        "        super().__init__(*given)\n"
        "        self.norm = torch.nn.BatchNorm1d(4)\n"
        "        self.register_buffer('counts', torch.full((512, 512), 70_001))\n"
        "    def scorer(self, envs): return self\n"
        "    def statistics(self): return {'level': np.float32(0.5)}\n"
        "    def score(self, features, first):\n"
        "        return self.norm(features).numpy()[:, 0], {'count': self.counts[0, : len(first)].numpy()}\n"
    )
    assert ngu("train", "toys:Recall-v0", *SHORT, "--frames", 300, "--set", "bonus.kind=my_bonus:Table").status == 0
    assert rows_of("run/metrics.jsonl")[-1]["count"] == 70_001
    assert json.loads(Path("run/checkpoints/000001/state.json").read_text())["progress"]["bonus_statistics"] == {
        "level": 0.5
    }
