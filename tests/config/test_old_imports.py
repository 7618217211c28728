"""Every public name of the last release, from the path that it had then."""

import subprocess
import sys
from functools import reduce
from importlib import import_module

import pytest
from helpers import SUPPORT

RELEASED = {path: names for path, *names in map(str.split, (SUPPORT / "released-names.txt").read_text().splitlines())}
# These are imported in a process of their own, as nothing may import Ray before a run starts it.
ON_RAY = [path for path in RELEASED if path.startswith(("ngu.cluster.ray_", "ngu.cluster.membership"))]


def test_every_released_name_is_where_it_was():
    missing = []
    for path in RELEASED.keys() - ON_RAY:
        missing += [
            f"{path}.{name}"
            for name in RELEASED[path]
            if reduce(lambda owner, word: getattr(owner, word, ...), name.split("."), import_module(path)) is ...
        ]
    assert not missing


def test_an_old_path_works_as_a_programs_first_import():
    lines = [f"import {path}; {path}.{name}" for path in ON_RAY for name in RELEASED[path]]
    subprocess.run([sys.executable, "-c", "\n".join(["from ngu.cluster import ray_workers", *lines])], check=True)


def test_a_module_that_moved_whole_is_one_object_under_both_paths():
    assert import_module("ngu.experiments.room") is import_module("ngu.experiments.studies.schedule")


def test_a_name_that_never_existed_is_still_an_error():
    with pytest.raises(ImportError):
        from ngu.cluster.weights import Nothing  # noqa: F401
