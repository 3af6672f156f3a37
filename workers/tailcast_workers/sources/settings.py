"""Where the publishers are, and which of their files a dataset follows."""

import re
from functools import cache
from typing import Literal, Self

from pydantic import Field, HttpUrl, PositiveFloat, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from tailcast.core.specs import Fields

Publisher = Literal["french", "fred", "fred_md", "goyal_welch", "ads", "spf", "philadelphia_fed"]

# An id becomes part of an address, so it has no dot or slash to leave the publisher's folder by.
_IDS: dict[Publisher, tuple[str, str]] = {
    "french": (
        r"[A-Za-z0-9][\w-]*",
        "a file name without _CSV.zip, as in F-F_Research_Data_Factors",
    ),
    "fred": (r"\w+", "a series id, as in BAA"),
    "fred_md": (r"(current|\d{4}-(0[1-9]|1[0-2]))?", "a vintage, as in 2026-01, or none"),
    "goyal_welch": (r"(?i:monthly|quarterly)?", "Monthly, Quarterly or none"),
    "ads": (r"(?i:ads|ads_index)?", "none"),
    "spf": (r"\w+", "a file name without .xlsx, as in Mean_RECESS_Level, or anxious_index"),
    "philadelphia_fed": (r"\w+", "a real-time file's name without .xlsx, as in routputQvQd"),
}
_WITH_HISTORY = ("fred", "fred_md", "philadelphia_fed")


class Source(Fields):
    """One of a publisher's files."""

    publisher: Publisher
    id: str = Field("", max_length=100)
    """The publisher's name for the series or file."""
    table: str | None = Field(None, max_length=200)
    """The sheet or block to read; by default the first."""
    history: bool = False
    """Also fetch what was published before, for backtests. `fred` needs an API key for it."""

    @model_validator(mode="after")
    def _known_form(self) -> Self:
        pattern, description = _IDS[self.publisher]
        if not re.fullmatch(pattern, self.id, re.ASCII):
            raise ValueError(f"the id for {self.publisher} is {description}")
        if self.history and self.publisher not in _WITH_HISTORY:
            raise ValueError(f"only {', '.join(_WITH_HISTORY)} have a history")
        if self.history and self.publisher == "fred_md" and self.id not in ("", "current"):
            raise ValueError("the history of fred_md holds every vintage, so leave the id out")
        return self


class SourceSettings(BaseSettings):
    """The only addresses that are ever fetched from, and how patiently."""

    model_config = SettingsConfigDict(env_prefix="TAILCAST_", env_ignore_empty=True, frozen=True)

    french_url: HttpUrl = HttpUrl("https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/ftp")
    fred_url: HttpUrl = HttpUrl("https://fred.stlouisfed.org")
    fred_api_url: HttpUrl = HttpUrl("https://api.stlouisfed.org")
    fred_api_key: SecretStr | None = None
    fred_md_url: HttpUrl = HttpUrl(
        "https://www.stlouisfed.org/-/media/project/frbstl/stlouisfed/research/fred-md"
    )
    goyal_welch_url: HttpUrl = HttpUrl(
        "https://docs.google.com/spreadsheets/d/1qwpl2R_DNujpU5YUkk8lacP1tTeMb9iJ"
    )
    philadelphia_fed_url: HttpUrl = HttpUrl(
        "https://www.philadelphiafed.org/-/media/frbp/assets/surveys-and-data"
    )

    fetch_redirect_domains: str = "googleusercontent.com"
    """Domains, between commas, that a publisher may redirect to. Google's exports need one."""
    fetch_timeout_seconds: PositiveFloat = 30
    fetch_attempts: int = Field(4, ge=1, le=10)
    fetch_pause_seconds: PositiveFloat = 2
    """The pause before the first retry. It doubles each time."""


@cache
def source_settings() -> SourceSettings:
    """As the environment set them when they were first asked for."""
    return SourceSettings()
