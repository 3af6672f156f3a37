"""What a release stored opens whole in this one."""

import json
import lzma
from importlib.metadata import version
from pathlib import Path

import pytest

from testbed.service import Rehearsal, ok
from tests.service.stores.write import LAST_INSTANT, MARKET, UPLOADS

STORES = Path(__file__).with_name("stores")
RELEASES = [path.name.removesuffix(".db.xz") for path in sorted(STORES.glob("*.db.xz"))]
# By release and analysis, the methods that have had a new version since.
CHANGED_SINCE = {
    "0.1.0": {
        "outlook": ["outlook"],
        "quantile": ["base", "x"],
        "regime": ["regime"],
        "risk_return": ["garch"],
    },
    "0.2.0": {},
}
STEPS = ["method_change", "data_revisions", "new_observation", "reestimation"]


def assert_holds(now, then, where):
    """A later release may add fields, and change none."""
    if isinstance(then, dict):
        for key in then:
            assert_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        for position, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{position}]")
    else:
        assert now == then, where


def assert_explained(moves, changed_methods):
    changed, whole = moves["method"].isin(changed_methods), moves["value"] - moves["previous_value"]
    assert (moves["method_change"][~changed] == 0).all()
    assert (moves["method_change"][changed & (moves["method"] == "outlook")] != 0).all()
    assert moves[STEPS].sum(axis=1, skipna=False).tolist() == pytest.approx(whole.tolist())


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_store_opens_whole_and_carries_on(release, backend, tmp_path):
    store, replies = (
        lzma.decompress((STORES / f"{release}.{k}.xz").read_bytes()) for k in ("db", "json")
    )
    service = Rehearsal(tmp_path, backend, LAST_INSTANT, workers=1)
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "tailcast.db").write_bytes(store)
    if backend:
        service.cli("import", tmp_path / "home" / "tailcast.db")
    with service:
        client = service.client
        for path, then in json.loads(replies).items():
            now = client.read(path)
            if backend and path == "/v1/audit":
                assert "import" in now.pop(0)["action"]
            assert_holds(now, then, path)
        assert client.read("/v1/models/tails/scenario?set.x=1")
        service.set_clock("2020-01-01T05:00")
        client.upload("market", MARKET.iloc[-1:], mode="append")
        wider = MARKET.assign(w=MARKET["z"] / 2)
        client.upload("market", wider)
        vintages = client.frame("/v1/datasets/market/vintages")["vintage"][::-1]
        for vintage, table in zip(vintages, [*UPLOADS, MARKET.iloc[-1:], wider], strict=True):
            original = client.get(f"/v1/datasets/market/vintages/{vintage}/original")
            assert original.text == table.to_csv(index_label="date")
        for model in ("tails", "states"):
            client.settle(model)
            assert client.read(f"/v1/models/{model}/changes")[0]["previous_origin"] == "2019-11"
        assert client.save_model("states", {"target": "market.r"}, "regime")["version"] == 1
        for job in json.loads(replies)["/v1/jobs"]:
            replay = client.wait(ok(client.post(f"/v1/jobs/{job['id']}/replay"))["id"])
            summary = client.read(f"/v1/jobs/{replay}/result")["summary"]
            if methods := CHANGED_SINCE[release].get(job["analysis"]):
                assert set(methods) <= set(summary["changed_methods"]), job
            else:
                assert summary["replay_matches"], job


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_model_of_each_analysis_carries_on_without_a_new_version(
    release, backend, tmp_path
):
    """A spec's field that is renamed, dropped or given another default fails here until a
    migration rewrites the stored specs."""
    (tmp_path / "kept.db").write_bytes(
        lzma.decompress((STORES / "examples" / f"{release}.db.xz").read_bytes())
    )
    requests = json.loads((STORES / "examples" / f"{release}.json").read_text())
    service = Rehearsal(tmp_path, backend, LAST_INSTANT, workers=1)
    service.cli("import", tmp_path / "kept.db")
    with service:
        client = service.client
        for name, body in requests["jobs"].items():
            reply = client.post(
                f"/v1/analyses/{name}", json=body, headers={"Idempotency-Key": name}
            )
            assert ok(reply)["status"] == "succeeded"
        for name, body in requests["models"].items():
            saved = ok(client.put(f"/v1/models/{name}", json=body))
            assert (saved["version"], saved["job"]["status"]) == (1, "succeeded")
            whole = client.frame(f"/v1/models/{name}/scenario")
            changed = CHANGED_SINCE[release].get(name, [])
            assert whole["refitted"].equals(whole["method"].isin(changed))
            held = client.frame(f"/v1/models/{name}/scenario", method="prevailing")
            served = client.frame(f"/v1/models/{name}/forecast", method="prevailing")
            assert served.empty or held["value"].tolist() == served["value"].tolist()
        old = ok(client.put("/v1/models/outlook", json=requests["models"]["outlook"]))["job"]["id"]
        replay = client.wait(ok(client.post(f"/v1/jobs/{old}/replay"))["id"])
        result = client.read(f"/v1/jobs/{replay}/result")
        has_changed = "outlook" in CHANGED_SINCE[release]
        assert result["summary"]["replay_matches"] != has_changed
        assert ("outlook" in result["summary"]["changed_methods"]) == has_changed
        assert ("of the method outlook, and this release" in result["findings"][1]) == has_changed
        assert ("version 1 of the method outlook" in result["findings"][1]) == (release == "0.1.0")
        service.set_clock("2020-01-01T05:00")
        client.upload("market", MARKET.iloc[-1:], mode="append")
        for name in requests["models"]:
            client.wait(ok(client.post(f"/v1/models/{name}/refit"))["id"])
            moves = client.frame(f"/v1/models/{name}/changes")
            assert len(moves)
            # The quarterly model has no new origin.
            if name != "news":
                assert_explained(moves, CHANGED_SINCE[release].get(name, []))
            assert client.frame(f"/v1/models/{name}/tables/scores", method="prevailing")["n"].all()


@pytest.mark.parametrize("release", [each for each in RELEASES if each != version("tailcast")])
def test_the_runs_of_an_earlier_release_are_not_pruned(release, tmp_path):
    """A replay would not make their tables again."""
    (tmp_path / "home").mkdir()
    store = lzma.decompress((STORES / f"{release}.db.xz").read_bytes())
    (tmp_path / "home" / "tailcast.db").write_bytes(store)
    with Rehearsal(tmp_path, None, LAST_INSTANT, workers=1) as service:
        assert len(service.runs("tails")) > 2
        assert ok(service.client.post("/v1/jobs/prune?keep=1"))["runs"] == 0
