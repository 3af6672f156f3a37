"""Give each series of a model its own origin, and every analysis the same benchmark."""

import io
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from alembic import op

from tailcast_migrations.rewriting import update

revision = "0002"
down_revision = "0001"


def _rows(query: str, **values: Any) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query), values))


def _move_origins_to_series() -> None:
    op.add_column("models", sa.Column("series", sa.Text(), nullable=False, server_default="{}"))
    live = (
        "SELECT series FROM forecasts WHERE model_id = :id AND origin = :origin AND kind = 'live' "
        "AND version = :version GROUP BY series ORDER BY min(id)"
    )
    for model in _rows("SELECT id, version, origin, current_through FROM models"):
        state = {"origin": model.origin, "current_through": model.current_through}
        state |= {"status": "ok", "detail": None}
        served = _rows(live, id=model.id, origin=model.origin, version=model.version)
        update("models", {"id": model.id}, series={row.series: state for row in served})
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


def _owe_the_benchmark() -> None:
    """A quantile model could do without it. Its next run backfills what the record lacks."""
    query = (
        "SELECT id, health, spec FROM models JOIN model_versions AS versions "
        "ON model_id = id AND versions.version = models.version WHERE analysis = 'quantile'"
    )
    for model_id, health, spec in _rows(query):
        if "prevailing" not in orjson.loads(spec)["benchmarks"]:
            update("models", {"id": model_id}, health=orjson.loads(health) | {"owes_run": True})


def upgrade() -> None:
    """From the first release's store."""
    _move_origins_to_series()
    _say_what_runs_issued()
    _store_prevailing_means_as_values()
    _owe_the_benchmark()
