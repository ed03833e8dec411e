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
    apps = {path: (_app_of(environment, module), module) for path, module in shop_apps().items()}
    _record_deploys(environment, {app.name: (app, module) for app, module in apps.values()}, timeline)
    functions = []
    for path, (app, module) in apps.items():
        if origin or not app.revision:
            _register(app, module, f"{origin}{path}" if origin else app.url, timeline.now)
        functions += _functions_of(app, module, timeline.start)
    return functions


def install_app(environment: Environment, module: Any, url: str, timeline: Timeline) -> list[SampleFunction]:
    """One that is served, and has no deploys in the history."""
    app = _app_of(environment, module)
    _register(app, module, url, timeline.now)
    return _functions_of(app, module, timeline.start)


def _sample_url(name: str) -> str:
    return f"{App.SAMPLE_SCHEME}://{name}"


def _app_of(environment: Environment, module: Any) -> App:
    name = module.client.app_id
    return environment.apps.get_or_create(source=Source.ENGINE, name=name, defaults={"url": _sample_url(name)})[0]


def _register(app: App, module: Any, url: str, now: datetime) -> None:
    is_served = url != _sample_url(app.name)
    call_url = url if is_served else f"http://{app.name}.invalid"
    configs = [function.get_config(call_url).main for function in module.FUNCTIONS]
    body = {
        "appName": app.name,
        "url": url,
        "sdk": f"py:v{version('inngest')}",
        "functions": [config.model_dump(mode="json", by_alias=True, exclude_none=True) for config in configs],
    }
    sync, has_changed = register_app(app.environment, msgspec.json.encode(body))
    if has_changed:
        sync.delete()  # the app has not been asked, so this is no sync to show
    # The sample history has the ticks up to now, which the engine would otherwise record as missed.
    Schedule.objects.filter(function__app=app).delete()
    if is_served:
        for function in app.functions.filter(archived_at=None):
            replace_schedules(function, read_function(function.config).triggers or [], now)


def _record_deploys(environment: Environment, apps: dict[str, tuple[App, Any]], timeline: Timeline) -> None:
    recorded = environment.syncs.filter(url__in=map(_sample_url, apps))
    if latest := recorded.order_by("created_at").last():
        deploys = [deploy for deploy in timeline.deploys if deploy.at > latest.created_at and not deploy.added]
    else:
        later = {key for deploy in timeline.deploys for key in deploy.added}
        deploys = [
            Deploy(timeline.start - DAY, name, [one.local_id for one in module.FUNCTIONS if one.local_id not in later])
            for name, (_, module) in apps.items()
        ] + timeline.deploys
    for at, name, added, error in deploys:
        fields = {"url": _sample_url(name), "added": added, "error": error, "created_at": at, "checked_at": at}
        environment.syncs.create(app=apps[name][0], **fields)


def _functions_of(app: App, module: Any, default_added_at: datetime) -> list[SampleFunction]:
    stored = {function.slug: function for function in app.functions.filter(archived_at=None).select_related("app")}
    if stored.keys() != {function.id for function in module.FUNCTIONS}:
        raise NameTaken(
            f'The app "{app.name}" does not have the functions of the example, so no samples were added. '
            "Choose another --data-dir or --environment."
        )
    syncs = app.syncs.filter(url=_sample_url(app.name))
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
