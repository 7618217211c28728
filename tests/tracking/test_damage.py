"""What a full disk or a power cut leaves of a run's logs and status."""

import json
import shutil
from pathlib import Path

import pytest
from helpers import SUPPORT, TINY, rows_of, sets

from ngu.config.errors import BadInput
from ngu.tracking.folder import RunFolder
from ngu.tracking.logs import Logs, read_log

ROWS = b'{"frames": 1}\n{"frames": 2}\n'
FIGURES = "state", "frames", "updates", "episodes", "replay_steps", "replay_bytes", "replay_ratio", "actor_score"


@pytest.mark.parametrize(
    "tail", [b'{"fra', b'{"fra\n', b"\0" * 99, b'{"fr\0\0\0\n\0\0', b'{"frames": 3}', b"\xc3", b"7\n"]
)
@pytest.mark.parametrize("recorded", [len(ROWS), len(ROWS) + 3, 1000])
def test_a_torn_end_is_passed_over_and_a_resume_writes_after_the_last_whole_row(tmp_path, tail, recorded):
    (tmp_path / "metrics.jsonl").write_bytes(ROWS + tail)
    assert list(read_log(tmp_path, "metrics")) == [{"frames": 1}, {"frames": 2}]
    logs = Logs(tmp_path, {"metrics": recorded, "system": 50}, frames=3)
    logs.write("metrics", [{"frames": 4}])
    logs.close()
    assert (tmp_path / "metrics.jsonl").read_bytes() == ROWS + b'{"frames": 4}\n'
    Logs(tmp_path, {"metrics": recorded}, frames=3).close()  # it crashed again before it saved
    assert (tmp_path / "metrics.jsonl").read_bytes() == ROWS


def test_rows_after_a_hole_are_read_and_other_damage_is_named(tmp_path):
    (tmp_path / "metrics.jsonl").write_bytes(b'{"fr\0\0\0s": 0}\n\0\0' + ROWS)
    assert list(read_log(tmp_path, "metrics")) == [{"frames": 1}, {"frames": 2}]
    (tmp_path / "metrics.jsonl").write_bytes(ROWS + b"oops\n" + ROWS)
    with pytest.raises(BadInput, match="Line 3 of"):
        list(read_log(tmp_path, "metrics"))


@pytest.mark.parametrize("left", [None, b"", b'{"state": "fini', b"\0" * 500, b"{}", b"null"])
def test_a_lost_status_is_worked_out_from_the_checkpoint(ngu, left):
    shutil.copytree(SUPPORT / "format-1", "run")
    path = Path("run/status.json")
    written = json.loads(path.read_text())
    path.unlink() if left is None else path.write_bytes(left)
    found = json.loads(ngu("status", "run", "--json").out)
    assert found.keys() >= written.keys()
    assert {key: found[key] for key in FIGURES} == {key: written[key] for key in FIGURES}
    assert RunFolder(Path("run")).last_status() == found
    assert "1,000 of 1,000" in ngu("status", "run").out


def test_a_run_with_every_such_fault_is_reported_and_resumed(ngu):
    options = ["toys:Recall-v0", "--serial", "--run-dir", "run", *sets(*TINY)]
    assert ngu("train", *options, "--frames", 600).status == 0
    before = rows_of("run/episodes.jsonl")
    Path("run/status.json").write_bytes(b"")
    Path("run/episodes.jsonl").write_bytes(Path("run/episodes.jsonl").read_bytes()[:-9])
    with Path("run/metrics.jsonl").open("ab") as log:
        log.write(b'{"frames": 8' + b"\0" * 4096)
    status = json.loads(ngu("status", "run", "--json").out)
    assert (status["episodes"], "ended without saving" in status["error"]) == (len(before), True)
    assert ngu("report", "run").status == 0
    assert f"Resuming at frame {status['frames']}" in ngu("train", *options, "--frames", 1000).out
    after = rows_of("run/episodes.jsonl")
    assert after[: len(before) - 1] == before[:-1]
    assert len(after) == json.loads(ngu("status", "run", "--json").out)["episodes"] - 1
    assert [row["frames"] // 200 for row in rows_of("run/metrics.jsonl")] == [1, 2, 3, 4, 5]
    shutil.rmtree("run/checkpoints")
    Path("run/status.json").unlink()
    assert json.loads(ngu("status", "run", "--json").out).items() >= {"state": "failed", "frames": 0}.items()
