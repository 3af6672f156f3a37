"""The demo, and the examples in the README and docs."""

import json
import re
import subprocess
import tomllib

import pytest

import tailcast
from tailcast.analyses import get_analysis
from tailcast.engine.running import prepare
from tailcast_app.cli.setups import Setup
from tailcast_store.settings import Settings
from testbed.reference_data import ROOT
from testbed.service import Deployment, ok

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DOCUMENTED_URL = "http://127.0.0.1:8000"


def blocks(opening):
    """Each fenced block whose opening line matches, as its regex match."""
    pattern = re.compile(rf"^```{opening}\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
    return [
        pytest.param(match, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, match in enumerate(pattern.finditer(page.read_text()))
    ]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    service = Deployment(tmp_path_factory.mktemp("demo"))
    try:
        service.output = service.run_demo()
        yield service
    finally:
        service.close()


def test_the_demo_prints_a_labelled_forecast_and_runs_every_analysis(demo):
    assert "for 2018-12, from sample data that end in 2018-11" in demo.output, demo.log()
    assert f"{len(tailcast.analysis_names())} analyses" in demo.output, demo.output
    addresses = re.findall(r"http://\S+", demo.output)
    assert addresses and all(demo.client.get(address).is_success for address in addresses)
    factors = demo.client.read("/v1/datasets/sample_factors")
    assert factors["is_sample"] and "ending 2018-11" in factors["description"]


def test_every_saved_analysis_answers_every_model_route(demo):
    for model in demo.client.read("/v1/models"):
        path = f"/v1/models/{model['name']}"
        if model["name"].startswith("sample_"):
            assert all(row["stale"] for row in demo.client.read(f"{path}/forecast", shape="wide"))
            assert any(row["n"] for row in demo.client.read(f"{path}/track-record"))
            assert {row["change"] for row in demo.client.read(f"{path}/scenario")} == {0}
            assert demo.client.frame(f"{path}/changes")["reestimation"].notna().all()
            before = demo.client.settle(model["name"])
            demo.client.wait(ok(demo.client.post(f"{path}/refit"))["id"])
            changes = demo.client.frame(f"{path}/changes", since=before)
            assert len(changes) and changes["change"].abs().max() < 1e-12
            assert demo.client.read(f"{path}/forecasts", kind="restated") == []


@pytest.mark.parametrize("block", blocks(r"json analysis=(?P<analysis>\w+)"))
def test_documented_specs_run(block):
    analysis = get_analysis(block["analysis"])
    spec = analysis.spec.model_validate_json(block["code"])
    assert prepare(analysis, spec, tailcast.sample_datasets()).estimated_seconds < 60
    assert tailcast.run(analysis.name, spec, tailcast.sample_datasets()).findings


@pytest.mark.parametrize("block", blocks("python"))
def test_documented_python_runs(block, demo, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(block["code"].replace(DOCUMENTED_URL, demo.url), {})
    assert capsys.readouterr().out or list(tmp_path.iterdir())


def test_the_curl_recipes_run(demo, tmp_path):
    script = "".join(block.values[0]["code"] for block in blocks("sh tested"))
    command = ["bash", "-euo", "pipefail", "-c", script.replace(DOCUMENTED_URL, demo.url)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert run.returncode == 0, run.stdout[-1000:] + run.stderr
    assert [line.split(",")[3] for line in run.stdout.splitlines()[-2:]] == ["2018-11", "2018-12"]


@pytest.mark.parametrize("block", blocks("powerquery"))
def test_the_excel_query_finds_its_columns(block, demo):
    rows = demo.client.read(re.search(rf'"{DOCUMENTED_URL}([^"]+)"', block["code"])[1])
    columns = re.findall(r'\{"(\w+)", type', block["code"])
    assert columns and set(columns) <= set(rows[0])


def test_every_grafana_query_returns_its_columns(demo):
    dashboard = json.loads((ROOT / "docs" / "grafana.json").read_text())
    queries = [target for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [v["query"]["infinityQuery"] for v in dashboard["templating"]["list"][1:]]
    chosen = {"model": "sample_quantile", "series": "target", "method": "equal_weight"}
    chosen |= {"__timeFrom": "1262304000000", "__timeTo": "1893456000000"}
    for query in queries:
        rows = demo.client.read(re.sub(r"\$\{(\w+)\}", lambda name: chosen[name[1]], query["url"]))
        assert {column["selector"] for column in query["columns"]} <= set(rows[0]), query["url"]


@pytest.mark.parametrize("block", blocks("toml"))
def test_documented_setups_are_valid(block):
    setup = Setup.model_validate(tomllib.loads(block["code"]))
    for entry in [*setup.models.values(), *setup.jobs.values()]:
        assert get_analysis(entry.analysis).spec.model_validate(entry.spec)


def test_every_setting_and_analysis_is_documented_and_links_resolve():
    operations = (ROOT / "docs" / "operations.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name.upper()}`" not in operations] == []
    library = (ROOT / "docs" / "library.md").read_text()
    assert [name for name in tailcast.__all__ if f"`{name}" not in library] == []
    readme = PAGES[0].read_text()
    assert [name for name in tailcast.analysis_names() if f"analyses/{name}.md" not in readme] == []
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
