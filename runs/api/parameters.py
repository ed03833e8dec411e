"""What the routes share in describing their parameters."""

from typing import Any

from ninja import Query

from ui.filters import RangeFilterSet
from ui.paging import PAGE_SIZE

LIMIT = Query(PAGE_SIZE, ge=1, le=1000)  # type: ignore[type-arg]


def describe_filters(filter_set: type[RangeFilterSet]) -> dict[str, Any]:
    """Describe the pages' own filters to OpenAPI, so that there is no second list of them."""
    parameters = [
        {"name": name, "in": "query", "description": one.extra["help_text"], "schema": {"type": "string"}}
        for name, one in filter_set.base_filters.items()
    ]
    return {"parameters": parameters}


def json_body(example: dict[str, Any]) -> dict[str, Any]:
    """These calls read their own bodies, to keep the text exact."""
    return {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}, "example": example}}}}
