"""A real book of funds, replayed month by month."""

import pandas as pd

from testbed.reference_data import reference_file
from testbed.service import Rehearsal, ok


def test_five_years_of_managed_futures_need_no_repair_by_hand(backend, tmp_path):
    heading, *lines = reference_file("managed_futures_2014.csv").read_text().splitlines()
    with Rehearsal(tmp_path, backend, "2009-10-12T09:00", workers=1) as service:
        client = service.client
        client.upload("funds", "\n".join([heading, *lines[:-60]]))
        client.save_model("book", {"targets": "funds.*"}, "outlook", schedule=None)
        for line in lines[-60:]:
            service.set_clock(f"{pd.Period(line[:7]) + 1}-12T09:00")
            client.upload("funds", f"{heading}\n{line}", mode="append")
            client.settle("book")
        states = client.frame("/v1/models/book/tables/series").set_index("series")
        assert len(states) == 26 and (states["origin"] == states["last"]).all()
        late = ["trend2", "trend3", "trend14", "trend21", "edhec_cta"]
        assert states.index[states["status"] != "ok"].tolist() == late
        headline = {"method": "outlook", "horizon": 1, "measure": "quantile", "level": 0.05}
        record = client.frame("/v1/models/book/forecasts", **headline)
        assert set(record["kind"]) == {"live"} and not record["late"].any()
        assert record["series"].value_counts()["trend10"] == 61
        pack = ok(client.post("/v1/packs"))["id"]
        assert client.frame(f"/v1/packs/{pack}/tables/summary")["value"].count() == 26
