from datetime import datetime
from typing import Annotated

from ninja import Field, Router, Schema
from ninja.errors import HttpError
from pydantic import AfterValidator

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from engine.syncing.actions import InvalidUrl, sync_for
from runs.models import Sync
from ui.formats import public_url
from ui.paging import PAGE_SIZE
from ui.schemas import Listed

router = Router(auth=VIEWER)


class SyncIn(Schema):
    url: str = Field(description="The app's serve URL.")


class SyncOut(Schema):
    app_id: str | None = Field(None, alias="app.name")
    url: Annotated[str, AfterValidator(public_url)]
    error: Annotated[str | None, AfterValidator(lambda error: error or None)]
    added: list[str] = Field(description="The functions that the first of these attempts added.")
    removed: list[str]
    is_removal: bool = Field(description="A person removed the app.")
    count: int = Field(description="How many attempts in a row had this result.")
    first_at: datetime = Field(alias="created_at")
    last_at: datetime = Field(alias="checked_at")


@router.get("syncs", response=Listed[SyncOut])
def list_syncs(request: ScopedRequest, cursor: str = "") -> object:
    return Sync.objects.filter(environment=request.environment).page(cursor, PAGE_SIZE)


@router.post("syncs", response=SyncOut, auth=OPERATOR)
def sync(request: ScopedRequest, body: SyncIn) -> object:
    """Syncs the app now. If that fails, the answer is a 422 with the cause."""
    try:
        result = sync_for(request.actor(), body.url)
    except InvalidUrl as error:
        raise HttpError(400, str(error)) from None
    if result.error:
        raise HttpError(422, result.error)
    return result
