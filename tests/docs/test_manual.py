"""The manual against the product. Pages with examples of their own kind are run by their topic."""

import json
import re
import subprocess

import pytest
from django.utils.text import slugify

from tests.fixtures.deployment import CHECKOUT, Deployment

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
SOURCE = [
    path
    for root in ("platform", "tenants", "tools", "events")
    for path in CHECKOUT.glob(f"{root}/**/*.py")
]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def shortened(answer, shown):
    """The parts of `answer` that the manual shows."""
    if isinstance(shown, dict) and isinstance(answer, dict) and shown.keys() <= answer.keys():
        return {name: shortened(answer[name], part) for name, part in shown.items()}
    if isinstance(shown, list) and len(shown) == len(answer):
        return list(map(shortened, answer, shown))
    return answer


def test_the_curl_examples_give_the_answers_shown(tmp_path):
    text = "".join(
        (CHECKOUT / f"docs/{n}.md").read_text() for n in ("quickstart", "calling", "jobs", "api")
    )
    start, *blocks = BLOCK.findall(text)
    assert start == ("sh", "uv run relayport up --demo\n")
    script = "".join(code if kind == "sh" else "echo\n" for kind, code in blocks)
    shown = [json.loads(code) for kind, code in blocks if kind == "json"]

    with Deployment(data_dir=tmp_path / ".relayport") as deployment:
        script = script.replace("http://127.0.0.1:8787", deployment.url)
        printed = subprocess.check_output(["bash", "-euc", script], cwd=tmp_path, timeout=120)
    assert shortened([json.loads(line) for line in printed.splitlines()], shown) == shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            assert anchor in map(slugify, re.findall(r"(?m)^#+ (.*)", target.read_text())), name
    folders = "platform|examples|tests|benchmarks|(?:tenants|tools|events)/relayport_\\w+"
    for path in re.findall(rf"`((?:{folders})/[\w./]*)`", text):
        assert (CHECKOUT / path).exists(), path


def test_the_manual_has_every_setting_and_no_other():
    def names(paths):
        return {name for path in paths for name in re.findall(r"RELAYPORT_\w+", path.read_text())}

    assert names(SOURCE) - names(PAGES) == set()
    assert {name for name in names(PAGES) - names(SOURCE) if "_TEST_" not in name} == set()
