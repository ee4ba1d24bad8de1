"""The manual's commands give the answers that it shows, its requests run, and its tables and links are current."""

import json
import re
import shlex
from decimal import Decimal
from pathlib import Path
from string import Template

import pytest

from truerisk.core.catalogue import EXAMPLES, POPULATIONS

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "tutorial.md").read_text()
ADDRESS = "http://127.0.0.1:8000"


def send(client, command, files):
    program, url, *options = shlex.split(command)
    assert (program, url[: len(ADDRESS)]) == ("curl", ADDRESS)
    given, path = dict(zip(options[::2], options[1::2], strict=True)), url.removeprefix(ADDRESS)
    if "-F" in given:
        field, name = given["-F"].split("=@")
        return client.post(path, files={field: (name, files[name])})
    if "-d" in given:
        return client.post(path, content=given["-d"], headers=[given["-H"].split(": "), ("Prefer", "wait=60")])
    return client.get(path)


def assert_shows(shown, answer):
    """Whatever is shown is in the answer, a number to within one unit of its last digit."""
    if isinstance(shown, dict):
        for key, part in shown.items():
            assert_shows(part, answer[key])
    elif isinstance(shown, list):
        for pair in zip(shown, answer, strict=True):
            assert_shows(*pair)
    elif isinstance(shown, Decimal):
        assert abs(float(shown) - answer) <= 10.0 ** shown.as_tuple().exponent
    else:
        assert shown == answer


def test_each_command_gives_the_answer_that_follows_it(client):
    files, answer, ids, asked = {}, None, {}, []
    for prose, language, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", PAGE, re.DOTALL):
        # A variable holds the `id` of the answer before its first use.
        asked += re.findall(r"`id` into[^`]*`([A-Z]+)`", prose)
        if language == "json":
            assert_shows(json.loads(block, parse_float=Decimal), answer.json())
        elif written := re.fullmatch(r"cat > (\S+) <<END\n(.*)END\n", block, re.DOTALL):
            files[written[1]] = written[2]
        else:
            ids |= {name: answer.json()["id"] for name in asked if name not in ids and f"${name}" in block}
            answer = send(client, Template(block).substitute(ids), files)
            assert answer.is_success, answer.text
    assert len(set(ids.values())) == len(asked) > 0


def test_the_tables_list_the_catalogue():
    rows = [line for line in PAGE.splitlines() if line.startswith("| `")]
    assert rows == [
        *(
            f"| `{name}` | `{each.request['analysis']}` | {each.description.partition('?')[0]}? |"
            for name, each in EXAMPLES.items()
        ),
        *(f"| `{name}` | {each['description']} |" for name, each in POPULATIONS.items()),
    ]


def test_the_readme_shows_the_real_answer(client):
    command, shown = re.search(
        r"```sh\n(curl.*?)```.*?```json\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL
    ).groups()
    assert_shows(json.loads(shown, parse_float=lambda text: Decimal(text + "0" * 9)), send(client, command, {}).json())


@pytest.mark.parametrize("page", ["requests.md", "inference.md"])
def test_the_requests_on_a_reference_page_succeed(client, page):
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    runs = [client.post("/v1/runs", json=json.loads(block), headers={"Prefer": "wait=60"}) for block in blocks]
    assert {run.json()["status"] for run in runs} == {"succeeded"}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        text = (page.parent / (path or page.name)).read_text()
        headings = [re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in re.findall(r"#+ (.*)", text)]
        assert anchor in ["", *headings], (path, anchor)
