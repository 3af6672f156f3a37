"""What a release stored opens whole in this one."""

import json
import lzma
from pathlib import Path

import pytest

from tests.service.stores.write import LAST_INSTANT, MARKET
from tests.support.service import Rehearsal

STORES = Path(__file__).with_name("stores")
RELEASES = [path.name.removesuffix(".db.xz") for path in sorted(STORES.glob("*.db.xz"))]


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
            assert_holds(client.read(path), then, path)
        assert client.read("/v1/models/tails/scenario?set.x=1")
        service.set_clock("2020-01-01T05:00")
        client.upload("market", MARKET.iloc[-1:], mode="append")
        for model in ("tails", "states"):
            client.settle(model)
            assert client.read(f"/v1/models/{model}/changes")[0]["previous_origin"] == "2019-11"
