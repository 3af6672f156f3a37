"""Logs: one JSON object a line on standard error, or readable lines on a terminal."""

import logging
import sys

import structlog

from tailcast_store.settings import settings

log = structlog.get_logger()


def configure_logging() -> None:
    """Sends our logs and libraries' warnings through one renderer. Call it per process."""
    level = logging.getLevelNamesMapping()[settings().log_level.upper()]
    # Celery swaps sys.stderr for a proxy that logs, which would loop.
    stream = sys.__stderr__ or sys.stderr
    common: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    render: structlog.typing.Processor = (
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if stream.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[*common, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(stream),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(stream)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=common))
    # Libraries log whole addresses at lower levels, and those can hold a publisher's key.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
