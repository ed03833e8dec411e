from datetime import datetime

from ninja import Field, Router, Schema
from ninja.errors import HttpError
from pydantic import BaseModel, ConfigDict

from access.api import ADMIN, VIEWER
from access.audit import LONGEST_REASON
from access.rules import ScopedRequest
from console.retention import disk
from console.retention.policy import LEAST_DAYS, MOST_DAYS, Unconfirmed, set_retention
from events.payloads import storable
from runs.models import Retention

router = Router(auth=VIEWER)


class RetentionIn(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    days: int | None = Field(ge=LEAST_DAYS, le=MOST_DAYS, description="Null keeps everything.")
    confirm: bool = Field(False, description="Needed to keep less than before. Without it, a 409 says what would go.")
    reason: str = Field("", max_length=LONGEST_REASON)


class RetentionOut(Schema):
    days: int | None
    horizon: datetime | None = Field(description="What ended before this may have been deleted.")
    caught_up_at: datetime | None = Field(description="Null while it is off, or has more to delete.")


class PartOut(Schema):
    name: str
    bytes: int = Field(alias="size")
    rows: int | None = Field(description="An estimate.")


class StorageOut(Schema):
    bytes: int = Field(alias="size")
    growth_bytes_per_day: int | None = Field(alias="growth_per_day")
    free_bytes: int | None = Field(alias="free", description="Known only for the embedded database.")
    parts: list[PartOut]


@router.get("retention", response=RetentionOut)
def get_retention(request: ScopedRequest) -> object:
    return Retention.of(request.environment.id)


@router.put("retention", response=RetentionOut, auth=ADMIN)
def put_retention(request: ScopedRequest, body: RetentionIn) -> object:
    try:
        set_retention(request.actor(storable(body.reason)), body.days, body.confirm)
    except Unconfirmed as error:
        advice = 'Send it again with "confirm": true.'
        raise HttpError(409, f"This deletes {error.preview.words} now, and more as they expire. {advice}") from None
    return Retention.of(request.environment.id)


@router.get("storage", response=StorageOut, auth=ADMIN)
def get_storage(request: ScopedRequest) -> object:
    """Of the whole database, which the environments share."""
    return disk.measure()
