"""Download one file, whole, or say why not."""

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from importlib.metadata import version

import httpx
import orjson
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from tailcast.data.limits import limits
from tailcast_workers.sources.settings import source_settings

_MAX_REDIRECTS = 5
_LONGEST_PAUSE_SECONDS = 90
# The timeout bounds each read; this many of them bound a download that only trickles.
_TIMEOUTS_PER_DOWNLOAD = 10


class FetchError(Exception):
    """The message is for the user, so it never holds a query string, where a key may be."""


class NotPublishedError(FetchError):
    """The publisher has no file at this address."""


class _PassingError(FetchError):
    """A fault that another try may not meet."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    assert isinstance(error, _PassingError)
    doubling = source_settings().fetch_pause_seconds * 2.0 ** (state.attempt_number - 1)
    return min(max(doubling, error.retry_after), _LONGEST_PAUSE_SECONDS)


def _may_follow(start: httpx.URL, target: httpx.URL) -> bool:
    if (target.scheme, target.netloc) == (start.scheme, start.netloc):
        return True
    domains = source_settings().fetch_redirect_domains.replace(",", " ").split()
    is_listed = any(f".{target.host}".endswith(f".{domain}") for domain in [start.host, *domains])
    return is_listed and target.scheme == "https" and target.port is None


def _body(response: httpx.Response, deadline: float) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > limits().max_upload_bytes:
            raise FetchError(
                f"The file is larger than {limits().max_upload_bytes:,} bytes "
                "(TAILCAST_MAX_UPLOAD_BYTES)."
            )
        if time.monotonic() > deadline:
            raise FetchError("The download was too slow (TAILCAST_FETCH_TIMEOUT_SECONDS).")
    return bytes(body)


def _refusal(response: httpx.Response, body: bytes) -> FetchError:
    status = response.status_code
    message = f"The publisher answered {status} {httpx.codes.get_reason_phrase(status)}."
    with suppress(ValueError, KeyError, TypeError):
        message += f" {orjson.loads(body)['error_message'][:300]}"
    if key := response.request.url.params.get("api_key"):
        message = message.replace(key, "(the key)")
        if status in (401, 403) or "api_key" in message:
            message += " Check TAILCAST_FRED_API_KEY."
    if status in (408, 429) or status >= 500:
        wait = response.headers.get("retry-after", "")
        # FRED counts requests by the minute, and need not say how long to wait.
        unstated = 10 * source_settings().fetch_pause_seconds if status == 429 else 0
        return _PassingError(message, float(wait) if wait.isdecimal() else unstated)
    if status in (404, 410):
        return NotPublishedError(f"{message} Check the source's id.")
    return FetchError(message)


def _accepted(response: httpx.Response, body: bytes, is_csv: bool) -> bytes:
    if response.status_code != 200:
        raise _refusal(response, body)
    if not body.strip():
        raise _PassingError("The publisher's reply was empty.")
    if body[:1000].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise NotPublishedError(
            "The publisher sent an HTML page instead of the file. Check the source's id; the "
            "site may also be down or refusing scripts."
        )
    has_length = {"content-length", "transfer-encoding"} & set(response.headers)
    if is_csv and not has_length and not body.endswith(b"\n"):
        raise _PassingError("The download was cut off in the middle of a line.")
    return body


def _get(client: httpx.Client, address: httpx.URL, is_csv: bool) -> bytes:
    deadline = time.monotonic() + _TIMEOUTS_PER_DOWNLOAD * source_settings().fetch_timeout_seconds
    request = client.build_request("GET", address)
    try:
        for _ in range(_MAX_REDIRECTS + 1):
            with closing(client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return _accepted(response, _body(response, deadline), is_csv)
                request = response.next_request
            if not _may_follow(address, request.url):
                raise FetchError(
                    f"The publisher redirects to {request.url.host}, which is not in the settings. "
                    "Update its address, or add the domain to TAILCAST_FETCH_REDIRECT_DOMAINS."
                )
    except httpx.TimeoutException:
        raise _PassingError("The request timed out (TAILCAST_FETCH_TIMEOUT_SECONDS).") from None
    except (httpx.RemoteProtocolError, httpx.ReadError, httpx.DecodingError):
        raise _PassingError("The download was cut off.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        message = f"{address.host} could not be reached ({type(error).__name__})."
        raise _PassingError(message) from None
    raise FetchError(f"The publisher redirected more than {_MAX_REDIRECTS} times.")


def new_client() -> httpx.Client:
    """FRED leaves a request unanswered unless its User-Agent starts with a known library's."""
    agent = f"python-httpx/{httpx.__version__} Tailcast/{version('tailcast')}"
    return httpx.Client(
        headers={"User-Agent": agent},
        timeout=source_settings().fetch_timeout_seconds,
    )


def download(
    client: httpx.Client, base: object, path: str, query: Mapping[str, str | int] | None = None
) -> bytes:
    """The file at `path` under a base address from the settings, with retries."""
    address = httpx.URL(f"{str(base).rstrip('/')}/{path}", params=query)
    retrying = Retrying(
        retry=retry_if_exception_type(_PassingError),
        stop=stop_after_attempt(source_settings().fetch_attempts),
        wait=_pause,
        reraise=True,
    )
    return retrying(_get, client, address, path.endswith(".csv"))
