"""Results as HTML: the parts that the dashboard shows, and the self-contained report."""

from collections.abc import Sequence

from tailcast.reporting.contents import DataSource, contents_of
from tailcast.results import Result


def report(
    result: Result, *, title: str | None = None, sources: Sequence[DataSource] | None = None
) -> str:
    """One printable HTML page that needs no network: findings, charts, tables and provenance."""
    from tailcast.reporting.rendering import templates

    page = templates().get_template("report.html")
    return page.render(contents=contents_of(result, sources), title=title)
