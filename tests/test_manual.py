"""The manual's links, and its example environment."""

import json
import re
from pathlib import Path

from helpers import SUPPORT

ROOT = SUPPORT.parents[1]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_the_example_environment_is_solved_by_the_commands_beside_it(ngu):
    page = (ROOT / "docs/own-environment.md").read_text()
    Path("my_envs.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    *others, scoring = (line.split() for line in re.findall(r"^ngu (.*)", page, re.MULTILINE))
    assert [ngu(*command).status for command in others] == [0, 0]
    assert json.loads(ngu(*scoring, "--json").out)["lengths"] == [8] * 10
