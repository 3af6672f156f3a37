"""The `papers` preset in full, against a local server that holds the publishers' files."""

from testbed.service import Rehearsal
from tests.support.publishers import Publishers


def test_papers_reruns_the_five_studies(tmp_path):
    with Publishers() as publishers:
        publishers.serve_reference_files()
        service = Rehearsal(tmp_path, None, "2026-06-01T00:00", **publishers.settings)
        try:
            lines = service.cli("apply", "papers").splitlines()
            assert all(": succeeded, job_" in line for line in lines)
            done = {row[0] for row in service.sql("SELECT analysis FROM jobs")}
            assert {"quantile", "regime", "risk_return", "spurious", "news"} <= done
        finally:
            service.close()
