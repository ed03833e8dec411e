"""`stepwell start` on a database that `dev` has used.

With no login, anyone on that machine could set up the environment `dev`, but no user and no other environment.
"""

import logging

import click
from django.db import transaction
from django.db.models.functions import Now

from access.audit import Actor
from access.models import Environment
from console.stamp import DEV
from db.queries import connected_roles
from events.models import Webhook
from runs.models import Function, Source

CLOSING = "close environment"  # in the audit log, which tells it from one that an admin has named `dev`

log = logging.getLogger(__name__)


def refuse_running_dev() -> None:
    """Its engine would go on to run production's functions."""
    if connected_roles():
        raise click.ClickException("`stepwell dev` or `demo` is running on this database. Stop it first.")


@transaction.atomic
def close_dev_environment() -> None:
    """Nothing opens it and none of its apps is called, until an admin makes keys. Its history stays."""
    for environment in Environment.objects.filter(name=DEV):
        environment.keys.all().delete()
        Webhook.objects.live().filter(environment=environment).update(deleted_at=Now())
        functions = Function.objects.filter(app__environment=environment, app__source=Source.ENGINE)
        functions.filter(paused_at=None).update(paused_at=Now())
        summary = "Close the environment of `stepwell dev`: delete its keys and webhooks, and pause its functions"
        Actor(environment, "Stepwell").record(CLOSING, summary)
        log.warning("`stepwell dev` used this database, and no longer can. Its environment stays, with no keys.")
