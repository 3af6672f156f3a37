"""Give each series of a model its own origin, and every analysis the same benchmark."""

import io
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from alembic import op

from tailcast_migrations.rewriting import rewrite_specs, update

revision = "0002"
down_revision = "0001"


def _rows(query: str, **values: Any) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query), values))


def _move_origins_to_series() -> None:
    op.add_column("models", sa.Column("series", sa.Text(), nullable=False, server_default="{}"))
    live = (
        "SELECT series FROM forecasts WHERE model_id = :id AND origin = :origin AND kind = 'live' "
        "GROUP BY series ORDER BY min(id)"
    )
    for model in _rows("SELECT id, origin, origin_date, current_through FROM models"):
        # Version 0 has the next run fill in whatever the record lacks of the backtest.
        issued = {
            name: model._mapping[name] for name in ("origin", "origin_date", "current_through")
        }
        state = {"issued": issued | {"version": 0}, "status": "ok", "detail": None}
        names = [row.series for row in _rows(live, id=model.id, origin=model.origin)]
        update("models", {"id": model.id}, series=dict.fromkeys(names, state))
    with op.batch_alter_table("models") as models:
        models.alter_column("series", server_default=None)
        for column in ("origin", "origin_date", "current_through"):
            models.drop_column(column)


def _say_what_runs_issued() -> None:
    """A replay needs it by series."""
    for job_id, text in _rows("SELECT job_id, provenance FROM results"):
        provenance = orjson.loads(text)
        if run := provenance.get("model_run"):
            fitted = _rows(
                "SELECT DISTINCT series FROM fitted_models WHERE job_id = :id", id=job_id
            )
            after = {row.series: run["after"] for row in fitted if run["after"]}
            run["issuing"] = {"after": after, "backfilled": []}
            update("results", {"job_id": job_id}, provenance=provenance)


def _store_prevailing_means_as_values() -> None:
    """Two analyses stored them as regressions on a constant."""
    query = (
        "SELECT job_id, series, state FROM fitted_models JOIN jobs ON jobs.id = job_id "
        "WHERE method = 'prevailing' AND analysis IN ('predictability', 'risk_return')"
    )
    for job_id, series, state in _rows(query):
        with np.load(io.BytesIO(state)) as arrays:
            means = [arrays[name].item() for name in arrays if name.endswith("coefficients")]
        sink = io.BytesIO()
        np.savez_compressed(sink, values=np.array(means))
        key = {"job_id": job_id, "series": series, "method": "prevailing"}
        update("fitted_models", key, state=sink.getvalue())


def _with_prevailing(spec: dict[str, Any]) -> dict[str, Any]:
    missing = [] if "prevailing" in spec["benchmarks"] else ["prevailing"]
    return spec | {"benchmarks": missing + spec["benchmarks"]}


def upgrade() -> None:
    """From the first release's store."""
    _move_origins_to_series()
    _say_what_runs_issued()
    _store_prevailing_means_as_values()
    rewrite_specs("quantile", _with_prevailing)
