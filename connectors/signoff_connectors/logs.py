"""Diagnostics. They go through `logging`, so the host decides where they end up."""

import logging

import structlog


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """A logger that neither reads nor changes structlog's global configuration."""
    return structlog.stdlib.BoundLogger(
        logging.getLogger(name),
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.processors.KeyValueRenderer(key_order=["event"]),
        ],
        context={},
    )
