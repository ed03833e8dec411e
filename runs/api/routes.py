from types import SimpleNamespace

from ninja import Router

from access.api import VIEWER
from access.models import Environment
from access.rules import ScopedRequest
from db.queries import snapshot
from runs.api import schemas
from runs.api.parameters import LIMIT, describe_filters
from runs.figures import load_figures
from runs.filters import FunctionFilter, RunFilter
from runs.lookups import named_function, one_run
from runs.ranking import rank_functions
from runs.steps import load_steps
from runs.why.answers import diagnose_run
from ui.schemas import Listed

router = Router(auth=VIEWER)


@router.get("functions", response=schemas.FunctionList, openapi_extra=describe_filters(FunctionFilter))
def list_functions(request: ScopedRequest) -> object:
    filters = FunctionFilter(request.GET, request.environment)
    window, figures = load_figures(filters)
    listed = rank_functions(filters, figures, None, len(figures))
    return {"items": listed.items, "since": window.since, "until": window.until}


@router.get("functions/{path:function_id}/ticks", response=Listed[schemas.TickOut])
def list_ticks(request: ScopedRequest, function_id: str, app: str = "", cursor: str = "", limit: int = LIMIT) -> object:
    """Each time that its cron triggers were due, newest first."""
    return named_function(request.environment, function_id, app).ticks.page(cursor, limit)


@router.get("runs", response=Listed[schemas.RunOut], openapi_extra=describe_filters(RunFilter))
def list_runs(request: ScopedRequest, cursor: str = "", limit: int = LIMIT) -> object:
    return RunFilter(request.GET, request.environment).page(cursor, limit, "limit")


@router.get("runs/{run_id}", response=schemas.RunDetailOut)
def get_run(request: ScopedRequest, run_id: str) -> object:
    return describe_run(request.environment, run_id)


@snapshot()
def describe_run(environment: Environment, run_id: str) -> object:
    run = one_run(environment, run_id).select_related("function__app").get()
    replay_ids = list(run.replays.order_by("queued_at").values_list("id", flat=True))
    run.environment = environment
    diagnoses = diagnose_run(run)
    extras = {"function": run.function, "steps": load_steps(run), "diagnoses": diagnoses, "replay_ids": replay_ids}
    return SimpleNamespace(**vars(run), **extras, why=diagnoses[0].sentence if diagnoses else None)
