from datetime import timedelta

from django.db.models import Sum
from django.utils import timezone

from runs.models import Delta, Measure, Retention, Run
from sources.temporal.models import Execution, Namespace
from sources.temporal.sync import listing
from tests.support.retention import expire
from tests.support.syncing import sync_now
from tests.support.waiting import wait_for
from tests.temporal.sync.workflows import Wait


def test_a_deleted_workflow_is_neither_brought_back_nor_counted_again(followed, namespace):
    closed, still_open = (namespace.start(Wait.run, 0) for _ in range(2))
    namespace.run(closed.terminate())
    wait_for(lambda: namespace.run(namespace.client.count_workflows("ExecutionStatus = 'Terminated'")).count)
    followed.reaches(closed, "cancelled")
    kept = followed.reaches(still_open, "queued")
    followed.runs(closed).update(ended_at=timezone.now() - timedelta(days=3))
    expire(followed.environment)
    Retention.objects.update(horizon=timezone.now())  # as it would be had it really closed that long ago

    row = Namespace.objects.get()
    row.followed_to = None  # so the backfill begins again
    listing.recognise(row)
    listing.scan(row)
    assert list(Execution.objects.values_list("run", flat=True)) == [kept.id]
    sync_now(row, closed.id, closed.run_id)  # a reading that was on its way
    assert (Run.objects.get(), Execution.objects.count()) == (kept, 1)
    assert Delta.objects.filter(measure=Measure.ENDED).aggregate(runs=Sum("total")) == {"runs": 1}
