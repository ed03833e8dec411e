"""Why a bulk action leaves a run out, as SQL, so that a draft of any size is one statement."""

from collections import defaultdict

from django.db.models import BooleanField, Case, Exists, Expression, Func, OuterRef, Q, TextField, Value, When
from django.db.models.functions import Coalesce

from runs.control import control_for
from runs.ledger import Recovery, by_recovery, chain, has_later_in
from runs.models import OPEN_STATUSES, BulkAction, Dismissal, Function, RunQuerySet, Status

ALREADY_ENDED = "It has already ended."
INVOKED_AGAIN = "The run that invoked it is replayed too, and invokes it again unless that step's result is kept."
_SETTLED = {
    Recovery.RECOVERED: "It is already recovered: a replay completed.",
    Recovery.REPLAYING: "It is being replayed.",
    Recovery.DISMISSED: "It was dismissed.",
}
_STILL_OPEN = "It is still open."
_NO_FAILED_STEP = "It completed, so it has no failed step."
_SAME_CHAIN = "Another run of its chain of replays is replayed in its place."
_CHILD_REPLAYED = "A run that it invoked was replayed by itself, and would run again. Use its own page to allow that."
_MAY_HAVE_PARENT = Q(parent__isnull=False) | Q(original__isnull=False)

# Not EXISTS, which might be answered from a hash of the whole table.
_IS_REPLAYED = "(SELECT true FROM runs_run AS replay WHERE replay.original_id = %(expressions)s LIMIT 1) IS NOT NULL"
_INVOKES = "(SELECT true FROM runs_attempt WHERE run_id = %(expressions)s AND kind = 'invoke' LIMIT 1) IS NOT NULL"

# These test for null outside their lookups. Inside, statistics from before the first invocation would have PostgreSQL
# read the whole index of parents or children for each run. `status || ''` keeps it off run_by_status likewise.

# Whether a chain that invoked the run, at any depth, has an open replay that has yet to invoke it again.
_INVOKED_AGAIN = """EXISTS(
    WITH RECURSIVE above (chain, queued_at) AS (
        SELECT %(expressions)s
        UNION
        SELECT (SELECT coalesce(original_id, id) FROM runs_run WHERE id = first.parent_id), above.queued_at
        FROM above, LATERAL (SELECT parent_id FROM runs_run WHERE id = above.chain OFFSET 0) first
        WHERE first.parent_id IS NOT NULL
    )
    SELECT FROM above, LATERAL (SELECT * FROM runs_run WHERE original_id = above.chain OFFSET 0) replay
    WHERE replay.ended_at IS NULL AND replay.queued_at > above.queued_at
)"""

# Whether a run that it invoked in vain, at any depth, has a replay of its own that is open or has completed.
_INVOKES_A_REPLAYED_RUN = """EXISTS(
    WITH RECURSIVE below (id, chain) AS (
        SELECT %(expressions)s, NULL::text COLLATE "C"
        UNION
        SELECT child.* FROM below,
        LATERAL (SELECT child_run_id FROM runs_attempt WHERE run_id = below.id OFFSET 0) step,
        LATERAL (
            SELECT id, coalesce(original_id, id) FROM runs_run
            WHERE id = step.child_run_id AND status || '' IN ('failed', 'cancelled') OFFSET 0
        ) child
        WHERE step.child_run_id IS NOT NULL
    )
    SELECT FROM below, LATERAL (SELECT * FROM runs_run WHERE original_id = below.chain OFFSET 0) replay
    WHERE replay.parent_id IS NULL AND replay.status NOT IN ('failed', 'cancelled')
)"""


def skip_reason(action: BulkAction, runs: RunQuerySet) -> Case | Coalesce:
    """For annotating `runs`. For a run that will be acted on it is null, or empty if the run has kin."""
    is_open = Q(status__in=OPEN_STATUSES)
    if action.verb == BulkAction.Verb.CANCEL:
        return _first([(~is_open, ALREADY_ENDED), *_refused_by_source(action)])
    reasons = [(is_open, _STILL_OPEN), *_refused_by_source(action)]
    if action.from_failed_step:
        reasons.append((Q(status=Status.COMPLETED), _NO_FAILED_STEP))
    # A chain is replayed once: from its latest failure, which got furthest, or else from its latest run.
    failed = runs.filter(status=Status.FAILED)
    has_failure = Exists(failed.filter(Q(id=OuterRef("original")) | Q(original=OuterRef("original"))))
    outranked = ~Q(status=Status.FAILED) & (Q(has_later_in(runs)) | Q(has_failure, original__isnull=False))
    same_chain = _first([(Q(has_later_in(failed)) | outranked, _SAME_CHAIN)])
    by_kin = When(_has_kin(), then=Coalesce(dealt_with(), same_chain, Value(""), output_field=TextField()))
    is_dismissed = Exists(Dismissal.objects.filter(chain_id=OuterRef("id")))
    by_itself = When(is_dismissed, then=Value(_SETTLED[Recovery.DISMISSED]))
    return Coalesce(_first(reasons), Case(by_kin, by_itself, output_field=TextField()))


def dealt_with() -> Coalesce:
    """For annotating runs: the reasons that may arise after the draft."""
    reasons = [
        (_MAY_HAVE_PARENT & _holds(_INVOKED_AGAIN, chain(), "queued_at"), INVOKED_AGAIN),
        (_holds(_INVOKES_A_REPLAYED_RUN, "id"), _CHILD_REPLAYED),
    ]
    return Coalesce(by_recovery(_SETTLED), _first(reasons))


def _has_kin() -> Q:
    """A parent, a child or a chain of replays. Most runs have none, and can gain none but a replay once they end."""
    may_be_told_more = Q(external_id__isnull=False)  # by its source
    return _MAY_HAVE_PARENT | may_be_told_more | _holds(_IS_REPLAYED, "id") | _holds(_INVOKES, "id")


def _refused_by_source(action: BulkAction) -> list[tuple[Q, str]]:
    refused = defaultdict(list)
    for function in Function.objects.of(action.environment):
        if reason := control_for(function.app.source).why_not(action.verb, function):
            refused[reason].append(function.id)
    return [(Q(function__in=ids), reason) for reason, ids in refused.items()]


def _holds(template: str, *columns: str | Expression) -> Q:
    return Q(Func(*columns, template=template, output_field=BooleanField()))


def _first(reasons: list[tuple[Q, str]]) -> Case:
    return Case(*(When(condition, then=Value(words)) for condition, words in reasons), output_field=TextField())
