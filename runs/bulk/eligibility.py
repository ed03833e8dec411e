"""Why a bulk action leaves a run out, as SQL, so that a draft of any size is one statement."""

from collections import defaultdict

from django.db.models import Case, Exists, OuterRef, Q, Subquery, TextField, Value, When
from django.db.models.lookups import Exact

from runs.control import control_for
from runs.ledger import Recovery, chain, has_later_in, recovery
from runs.models import OPEN_STATUSES, BulkAction, Function, Run, RunQuerySet, Status

ALREADY_ENDED = "It has already ended."
INVOKED_AGAIN = "The run that invoked it is replayed too, and will invoke it again."
_SETTLED = {
    Recovery.RECOVERED: "It is already recovered: a replay completed.",
    Recovery.REPLAYING: "It is being replayed.",
    Recovery.DISMISSED: "It was dismissed.",
}
_STILL_OPEN = "It is still open."
_NO_FAILED_STEP = "It completed, so it has no failed step."
_SAME_CHAIN = "Another run of its chain of replays is replayed in its place."


def skip_reason(action: BulkAction, runs: RunQuerySet) -> Case:
    """For annotating `runs`. It is null for a run that will be acted on."""
    is_open = Q(status__in=OPEN_STATUSES)
    if action.verb == BulkAction.Verb.CANCEL:
        return _first([(~is_open, ALREADY_ENDED), *_refused_by_source(action)])
    reasons = [(is_open, _STILL_OPEN), *_refused_by_source(action)]
    if action.from_failed_step:
        reasons.append((Q(status=Status.COMPLETED), _NO_FAILED_STEP))
    reasons += _dealt_with()
    # A chain is replayed once: from its latest failure, which got furthest, or else from its latest run.
    failed = runs.filter(status=Status.FAILED)
    has_failure = Exists(failed.filter(Q(id=OuterRef("original")) | Q(original=OuterRef("original"))))
    outranked = ~Q(status=Status.FAILED) & (Q(has_later_in(runs)) | Q(has_failure, original__isnull=False))
    return _first([*reasons, (Q(has_later_in(failed)) | outranked, _SAME_CHAIN)])


def dealt_with() -> Case:
    """For annotating runs: the reasons that may arise after the draft."""
    return _first(_dealt_with())


def _dealt_with() -> list[tuple[Q, str]]:
    parents_chain = Run.objects.filter(id=OuterRef(OuterRef("parent"))).values(chain=chain())
    invoking = Run.objects.open().filter(original=Subquery(parents_chain), queued_at__gt=OuterRef("queued_at"))
    return [
        *((Q(Exact(recovery(), state)), words) for state, words in _SETTLED.items()),
        (Q(Exists(invoking), parent__isnull=False), INVOKED_AGAIN),
    ]


def _refused_by_source(action: BulkAction) -> list[tuple[Q, str]]:
    refused = defaultdict(list)
    for function in Function.objects.of(action.environment):
        if reason := control_for(function.app.source).why_not(action.verb, function):
            refused[reason].append(function.id)
    return [(Q(function__in=ids), reason) for reason, ids in refused.items()]


def _first(reasons: list[tuple[Q, str]]) -> Case:
    return Case(*(When(condition, then=Value(words)) for condition, words in reasons), output_field=TextField())
