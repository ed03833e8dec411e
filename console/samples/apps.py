"""The example's apps in an environment, with the history of their syncs."""

from collections.abc import Callable
from datetime import datetime
from importlib.metadata import version
from typing import Any, NamedTuple

import msgspec
from django.db import transaction

from access.models import Environment
from console.samples.example import shop_apps
from console.samples.timeline import DAY, Deploy, Timeline
from engine.catalog import EngineFunction
from engine.models import Schedule
from engine.protocol.registration import Trigger, read_function
from engine.routing.schedules import replace_schedules
from engine.syncing.register import register_app
from runs.models import App, Source


class NameTaken(Exception):
    pass


class SampleFunction(NamedTuple):
    engine: EngineFunction
    triggers: list[Trigger]
    handler: Callable[[Any], Any]
    added_at: datetime


@transaction.atomic
def install_apps(environment: Environment, timeline: Timeline, origin: str | None = None) -> list[SampleFunction]:
    """`origin` is where the example is served. Without one, an app that is new here is never called or triggered."""
    functions = []
    for path, module in shop_apps().items():
        name = module.client.app_id
        app = environment.apps.filter(source=Source.ENGINE, name=name).first()
        if app is None or not (origin or app.is_served):
            app = _register(environment, module, _unserved_url(name), timeline.now)
        _record_deploys(app, [function.local_id for function in module.FUNCTIONS], timeline)
        if origin:
            app = _register(environment, module, f"{origin}{path}", timeline.now)
        functions += _functions_of(app, module, timeline.start)
    return functions


def _unserved_url(name: str) -> str:
    return f"{App.SAMPLE_SCHEME}://{name}"


def _register(environment: Environment, module: Any, url: str, now: datetime) -> App:
    name = module.client.app_id
    is_served = url != _unserved_url(name)
    call_url = url if is_served else f"http://{name}.invalid"
    configs = [function.get_config(call_url).main for function in module.FUNCTIONS]
    body = {
        "appName": name,
        "url": url,
        "sdk": f"py:v{version('inngest')}",
        "functions": [config.model_dump(mode="json", by_alias=True, exclude_none=True) for config in configs],
    }
    sync, _ = register_app(environment, msgspec.json.encode(body))
    app = environment.apps.get(source=Source.ENGINE, name=name)
    # The sample history has the ticks up to now, which the engine would otherwise record as missed.
    Schedule.objects.filter(function__app=app).delete()
    if is_served:
        for function in app.functions.filter(archived_at=None):
            replace_schedules(function, read_function(function.config).triggers or [], now)
    elif sync.count == 1:
        sync.delete()  # nothing was asked just now
    return app


def _record_deploys(app: App, keys: list[str], timeline: Timeline) -> None:
    url = _unserved_url(app.name)
    deploys = [deploy for deploy in timeline.deploys if deploy.app == app.name]
    if latest := app.syncs.filter(url=url).order_by("created_at").last():
        deploys = [deploy for deploy in deploys if deploy.at > latest.created_at and not deploy.added]
    else:
        later = {key for deploy in deploys for key in deploy.added}
        deploys.insert(0, Deploy(timeline.start - DAY, app.name, tuple(key for key in keys if key not in later)))
    for at, _, added, error in deploys:
        fields = {"url": url, "added": added, "error": error, "created_at": at, "checked_at": at}
        app.syncs.create(environment=app.environment, **fields)


def _functions_of(app: App, module: Any, default_added_at: datetime) -> list[SampleFunction]:
    stored = {function.slug: function for function in app.functions.filter(archived_at=None).select_related("app")}
    if stored.keys() != {function.id for function in module.FUNCTIONS}:
        raise NameTaken(
            f'The app "{app.name}" does not have the functions of the example, so no samples were added. '
            "Choose another --data-dir or --environment."
        )
    syncs = app.syncs.filter(url=_unserved_url(app.name))
    added_at = {key: at for keys, at in syncs.values_list("added", "created_at") for key in keys}
    return [
        SampleFunction(
            EngineFunction.of(stored[function.id]),
            read_function(stored[function.id].config).triggers or [],
            function._handler,
            added_at.get(function.local_id, default_added_at),
        )
        for function in module.FUNCTIONS
    ]
