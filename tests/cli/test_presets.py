"""The presets, and `us-equity` against a local server that holds the publishers' files."""

import pandas as pd
import pytest

import tailcast
from tailcast.analyses import all_analyses, get_analysis
from tailcast.core.inputs import datasets_used
from tailcast.engine.analysis import Forecasting
from tailcast_app.cli.documents import JobEntry, read_document
from tailcast_app.cli.setups import Setup
from tailcast_app.presets import PRESETS
from testbed.paper_data import paper_datasets
from testbed.reference_data import reference_file
from testbed.servers import eventually
from testbed.service import Rehearsal
from tests.support.publishers import Publishers, Reply


def entries(preset):
    setup = Setup.model_validate(read_document(PRESETS[preset]))
    jobs = [read_document(PRESETS[preset].parent / path) for path in setup.jobs.values()]
    return setup, [*setup.models.values(), *map(JobEntry.model_validate, jobs)]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_declares_exactly_the_datasets_that_it_uses(preset):
    setup, declared = entries(preset)
    specs = [get_analysis(entry.analysis).spec.model_validate(entry.spec) for entry in declared]
    assert set().union(*map(datasets_used, specs)) == set(setup.datasets)


def test_us_equity_has_every_analysis_that_forecasts_one_series():
    forecasting = {a.name for a in all_analyses() if isinstance(a, Forecasting)}
    assert {entry.analysis for entry in entries("us-equity")[1]} == forecasting - {"portfolio"}


def publish_as_of(publishers, today):
    """Each file as far as it would reach on that day."""
    today = pd.Timestamp(today)
    names = ("factors", "daily", "tb3ms", "gs10", "baa", "ads", "spf")
    frames = {name: data.frame for name, data in paper_datasets(*names).items()}
    frames["sp500"] = tailcast.read(reference_file("yahoo_GSPC_web_download.csv")).frame

    def public(name, days, frequency=None):
        periods = frames[name].index
        ends = (periods.asfreq(frequency) if frequency else periods).end_time
        return frames[name][ends + pd.Timedelta(days=days) < today]

    publishers.french("F-F_Research_Data_Factors", public("factors", 45))
    publishers.french("F-F_Research_Data_Factors_daily", public("daily", 45, "M"))
    publishers.fred("SP500", public("sp500", 1)["close"].loc["2009-06-01":])
    for name, days in (("tb3ms", 3), ("gs10", 3), ("baa", 3)):
        publishers.fred(name.upper(), public(name, days)[name])
    gdp = tailcast.read(reference_file("philfed_ROUTPUTQvQd.xlsx"))
    published = (each for each in gdp.history[-70:] if each.at.date() <= today.date())
    publishers.real_time(
        "ROUTPUT", {each.at.date(): each.read(None).frame["routput"] for each in published}
    )
    publishers.ads(public("ads", 5, "W-SAT")["ads_index"].loc["1985-01-01":])
    publishers.spf(public("spf", -45))


def test_us_equity_forecasts_are_not_late_under_realistic_delays(tmp_path):
    with Publishers() as publishers:
        publish_as_of(publishers, "2019-05-21")
        with Rehearsal(tmp_path, None, "2019-05-21T12:00", **publishers.settings) as service:
            service.cli("apply", "us-equity")
            client = service.client
            monthly = [m["name"] for m in client.read("/v1/models") if m["name"] != "us_recession"]
            assert client.read("/v1/models/us_recession/forecast")[0]["period"] == "2019Q3"
            [first_run] = service.runs("us_recession")
            origins = client.frame(f"/v1/jobs/{first_run['id']}/tables/origins", origin="2012Q3")
            assert set(origins["data_as_of"]) == {"2012-11-15"}
            assert all(
                "price-only" in client.read(f"/v1/models/{m}")["description"] for m in monthly
            )

            def unfinished():
                return [job for job in client.read("/v1/jobs") if job["finished_at"] is None]

            publish_as_of(publishers, "2019-06-07")
            # A bad download keeps the last vintage, and the fit goes ahead on it.
            publishers.next_replies("/french/F-F_Research_Data_Factors_CSV.zip", Reply(b"<html>"))
            service.set_clock("2019-06-07T12:00")
            eventually(lambda: client.read("/v1/models/us_regime")["checked_at"])
            eventually(lambda: not unfinished(), timeout=400, pause=0.5)
            assert client.read("/v1/datasets/factors")["end"] == "2019-03"
            # The tick fetches once, so each model that needs the file is told.
            failed = client.read("/v1/events", type="refresh.failed")
            assert sorted(event["model"] for event in failed) == monthly
            assert client.read("/v1/events", type="fit.failed") == []
            for model in monthly:
                rows = client.frame(f"/v1/models/{model}/forecast", horizon=1)
                assert set(rows["period"]) == {"2019-06"}, client.read(f"/v1/models/{model}")
                assert not (rows["late"] | rows["stale"]).any()
                changes = client.frame(f"/v1/models/{model}/changes")
                moved = changes["value"] - changes["previous_value"]
                assert len(changes) and (moved - changes["change"]).abs().max() < 1e-12
