import asyncio

import pytest

from tests.reports.varied import Page, read_csv, svg_texts
from tests.workloads import AT_ONCE, ENDLESS, TINY, assert_problem, pointers, post
from truerisk.api.renderings import Recent
from truerisk.core.catalogue import EXAMPLES


def fetched(client, path, media_type):
    answer = client.get(path)
    assert (answer.status_code, answer.headers["Content-Type"].partition(";")[0]) == (200, media_type), answer.text
    return answer


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_has_a_report_a_csv_and_its_figures(client, name):
    links = post(client, EXAMPLES[name].request)["links"]
    page = Page(fetched(client, links["report"], "text/html").content)
    assert [image["src"] for image in page.all("img")] == list(links["figures"].values()) != []
    assert read_csv(fetched(client, links["csv"], "text/csv").content)
    for figure in links["figures"].values():
        assert svg_texts(fetched(client, figure, "image/svg+xml").content)


def test_every_link_on_the_pages_works(client):
    first, second = (
        post(client, TINY | {"sweep": {"parameter": "degree", "values": [1, 3]}, "seed": s}) for s in (0, 1)
    )
    compared = client.get("/v1/comparison", params={"run": [first["id"], second["id"]]}).json()["links"]
    assert list(compared["figures"]) == ["risks", "differences", "risk_curve", "difference_curve"]
    assert [image["src"] for image in Page(client.get(compared["report"]).content).all("img")] == [
        *compared["figures"].values()
    ]
    for path in ("/?limit=2", first["links"]["report"], compared["report"]):
        answer = fetched(client, path, "text/html")
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'sha256-")
        for target in {link["href"] for link in Page(answer.content).all("a")}:
            assert target.startswith("/") and client.get(target).status_code == 200, target


def test_an_etag_holds_until_the_run_is_renamed_or_deleted(client):
    links = post(client, TINY | {"name": "before"})["links"]
    svg = links["figures"]["fit"]
    paths = [svg, svg.replace(".svg", ".png"), svg.replace(".svg", ".json"), links["csv"], links["report"]]
    tags = {path: client.get(path).headers["ETag"] for path in paths}
    assert len(set(tags.values())) == len(paths)
    for path, tag in tags.items():
        answer = client.get(path, headers={"If-None-Match": f'"other", W/{tag}'})
        assert (answer.status_code, answer.content, answer.headers["ETag"]) == (304, b"", tag)
    client.patch(links["self"], json={"name": "afterwards"})
    assert "afterwards" in client.get(links["report"], headers={"If-None-Match": tags[links["report"]]}).text
    client.delete(links["self"])
    for path, tag in tags.items():
        assert_problem(client.get(path, headers={"If-None-Match": tag}), 404)


def test_what_does_not_exist_is_refused_with_what_does(client):
    run, unfinished = post(client, TINY), post(client, ENDLESS, AT_ONCE)
    path = run["links"]["self"]
    client.post(unfinished["links"]["cancel"])
    assert_problem(client.get(f"{path}/figures/tree.svg"), 404, "no figure 'tree'", "fit, risks")
    assert pointers(client.get(f"{path}/figures/fit.gif")) == ["/format"]
    assert pointers(client.get(f"{path}/result.csv?table=rules")) == ["/table"]
    assert pointers(client.get(f"/v1/comparison/report?run={run['id']}")) == ["/run"]
    for part in ("report", "result.csv", "figures/fit.svg"):
        assert_problem(client.get(f"{unfinished['links']['self']}/{part}"), 409, "cancelled")
    assert_problem(client.post(f"{unfinished['links']['self']}/shares", json={"figures": ["fit"]}), 409)
    assert "Cancelled" in client.get("/").text


def test_a_sample_keeps_its_labels_as_text_and_its_negative_numbers(client):
    population = {"kind": "table", "rows": [{"x": -1.5, "y": "=1+1", "probability": 1}]}
    answer = client.post("/v1/samples", json={"population": population, "n": 1}, headers={"Accept": "text/csv"})
    assert answer.text == "x,y\r\n-1.5,'=1+1\r\n"


def test_a_shared_figure_names_neither_its_run_nor_its_siblings(client):
    run = post(client, TINY | {"name": "the answer"})
    share = client.post(f"{run['links']['self']}/shares", json={"figures": ["fit", "fit"]}).json()
    [url] = share["urls"].values()
    shown = client.get(url)
    client.delete(run["links"]["self"])
    gone = client.get(url, headers={"If-None-Match": shown.headers["ETag"]})
    assert (shown.status_code, gone.status_code, share["figures"]) == (200, 404, ["fit"])
    assert not any(
        word in f"{each.text}{each.headers}" for word in (run["id"], "the answer", "risks") for each in (shown, gone)
    )


def test_the_cache_renders_once_forgets_the_oldest_and_keeps_no_failure():
    made = []

    async def make(key):
        made.append(key)
        await asyncio.sleep(0)
        return b"x" * (10 // key > 0) * 10

    async def scenario():
        recent = Recent(80)
        for keys in ([1] * 5, range(2, 9), [1], [9], [1], [2]):
            await asyncio.gather(*(recent.get(key, lambda key=key: make(key)) for key in keys))
        for _ in range(2):
            with pytest.raises(ZeroDivisionError):
                await recent.get(0, lambda: make(0))

    asyncio.run(scenario())
    assert made == [*range(1, 10), 2, 0, 0]
