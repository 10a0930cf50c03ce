"""The router of each part of the API."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter

from signoff.server.openapi import operation_id


class Router(APIRouter):
    """Routes under /v1, whose replies leave out None fields, as all of signoff's JSON does."""

    def __init__(self, prefix: str = "", **options: Any) -> None:
        super().__init__(prefix=f"/v1{prefix}", generate_unique_id_function=operation_id, **options)

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        """Add a route, with `response_model_exclude_none` set."""
        options["response_model_exclude_none"] = True
        super().add_api_route(path, endpoint, **options)
