"""Limits on input size, each adjustable through a `TAILCAST_` environment variable."""

from functools import cache

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Limits(BaseSettings):
    """The most that a file or an expression may hold."""

    model_config = SettingsConfigDict(env_prefix="TAILCAST_", env_ignore_empty=True, frozen=True)

    max_upload_bytes: PositiveInt = 50 * 2**20
    max_unpacked_bytes: PositiveInt = 200 * 2**20
    max_cells: PositiveInt = 10_000_000
    max_vintages: PositiveInt = 10_000
    max_expression_length: PositiveInt = 2_000
    max_expression_depth: PositiveInt = 32


@cache
def limits() -> Limits:
    """As the environment set them when they were first asked for."""
    return Limits()
