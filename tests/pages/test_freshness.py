"""A forecast whose period has ended is stale only once its data are overdue, wherever it shows."""

from testbed.markets import simulated_market, small_spec
from testbed.reading import visible
from testbed.service import Rehearsal

MARKET = simulated_market()


def test_stale_means_later_than_the_data_usually_come(tmp_path):
    with Rehearsal(tmp_path, None, "2019-11-02T06:00:00", workers=1) as service:
        client = service.client
        client.upload("m", MARKET[:"2019-10"])
        client.save_model("fund", small_spec("m"), schedule=None)

        def states(day):
            service.set_clock(f"{day}T06:00:00")
            pages = [visible(client.get(path)) for path in ("/", "/models/fund", "/v1/pack")]
            [monitor] = client.read("/v1/monitors", model="fund", monitor="stale")
            return pages, ["Stale" in text for text in pages] + [monitor["alert"]]

        # With no history of publication, monthly data get 15 days.
        pages, stale = states("2019-12-01")
        assert all("Data due by 2019-12-15" in text for text in pages) and not any(stale)
        assert "no alerts" in pages[0] and client.read("/v1/models/fund")["stale"]
        pages, stale = states("2019-12-20")
        assert all(stale) and "1 needs attention" in pages[0]

        # They came 20 days after the month, so now they get those and a weekend.
        client.upload("m", MARKET[:"2019-11"])
        client.settle("fund")
        assert not any(states("2020-01-22")[1])
        assert all(states("2020-01-23")[1])
