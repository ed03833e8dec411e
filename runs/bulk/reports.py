"""What a bulk action will do, and what it has done."""

from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Prefetch, Q, QuerySet
from django.http import QueryDict
from django.utils import timezone

from access.models import Environment
from runs.bulk.pacing import is_canary
from runs.bulk.sql import sql
from runs.control import control_for, controls
from runs.filters import RunFilter
from runs.models import OPEN_STATUSES, BulkAction, BulkItem, Function, Run, Status
from ui.filters import InvalidFilter, filters_in_words
from ui.formats import counted
from ui.lookups import first_or_404
from ui.paging import PAGE_SIZE, Page, keyset_page, read_cursor, write_cursor

STEPS_NAMED, _SAMPLES = 200, 5


def started_actions(environment: Environment, cursor: str | None, size: int = PAGE_SIZE) -> Page:
    return keyset_page(environment.bulk_actions.exclude(started_at=None), "started_at", cursor, size)


def get_action(environment: Environment, action_id: str) -> BulkAction:
    missing = f"There is no bulk action with the id {action_id}. One that is not confirmed is kept for a day."
    return first_or_404(environment.bulk_actions.filter(id=action_id), missing)


@dataclass(frozen=True)
class Report:
    action: BulkAction

    @property
    def filters(self) -> list[tuple[str, str]]:
        return filters_in_words(QueryDict(self.action.query))

    @cached_property
    def skip_reasons(self) -> dict[str, int]:
        skipped = self.action.items.exclude(skip_reason=None).values_list("skip_reason")
        return dict(skipped.annotate(runs=Count("*")).order_by("-runs", "skip_reason"))

    @cached_property
    def steps(self) -> list[tuple[str, int, int]]:
        """For a draft replay: the steps that most often succeeded already, in how many runs, and how many lose it."""
        if not self._is_draft_to(BulkAction.Verb.REPLAY):
            return []
        return list(sql.run("count_completed_steps", action=self.action.id, most=STEPS_NAMED))

    @property
    def completed_steps(self) -> dict[str, int]:
        return {step: runs for step, runs, _ in self.steps}

    @property
    def steps_not_kept(self) -> dict[str, int]:
        return {step: not_kept for step, _, not_kept in self.steps if not_kept}

    @cached_property
    def caution(self) -> str | None:
        """By default a range keeps open runs of any age, which are just the ones that a cancellation takes."""
        filters = RunFilter(QueryDict(self.action.query), self.action.environment)
        if not self._is_draft_to(BulkAction.Verb.CANCEL) or filters.errors or filters.form.cleaned_data["time"]:
            return None
        if (since := filters.range.since) is None:
            return None
        if filters.form.cleaned_data["last"]:
            since -= timezone.now() - self.action.created_at
        if not (older := self._eligible.filter(run__queued_at__lt=since).count()):
            return None
        return (
            f"{older:,} of these {'was' if older == 1 else 'were'} queued outside the time range, which keeps open "
            "runs of any age. To leave older ones out, apply the range to when runs were queued: time=queued."
        )

    @property
    def may_have_more_steps(self) -> bool:
        return len(self.completed_steps) == STEPS_NAMED

    @cached_property
    def samples(self) -> list[Run]:
        ids = self._eligible.order_by("-run__queued_at").values_list("run", flat=True)[:_SAMPLES]
        return list(Run.objects.filter(id__in=list(ids)).for_table().order_by("-queued_at"))

    @cached_property
    def cancel_effects(self) -> list[str]:
        """What cancelling does, for each source that has runs here."""
        sources = self._eligible.values_list("run__source", flat=True).order_by("run__source").distinct()
        return [control_for(source).wording.cancel for source in sources]

    @cached_property
    def replays(self) -> dict[str, int]:
        """How its replays stand now."""
        counts = dict.fromkeys(("completed", "failed", "cancelled", "open"), 0)
        kept = self.action.items.filter(replay__status__isnull=False)  # some may be past the retention
        for status, runs in kept.values_list("replay__status").annotate(Count("run")):
            counts["open" if status in OPEN_STATUSES else status] += runs
        return counts

    @property
    def tabs(self) -> list[tuple[str, str, int]]:
        """Each value of `result` that has runs, with its label and their number."""
        action, labels = self.action, {"completed": "Completed", "failed": "Failed", "open": "In progress"}
        tabs = [("done", self.done_label, action.done)]
        tabs += [(state, labels.get(state, "Cancelled"), runs) for state, runs in self.replays.items()]
        tabs += [("skipped", "Skipped", action.skipped), ("waiting", "Not reached", action.left)]
        return [("", "All", action.total), *(tab for tab in tabs if tab[2])]

    @cached_property
    def done_label(self) -> str:
        """Where cancelling is a request, a run may stay open, or end in another way."""
        if self.action.verb == BulkAction.Verb.REPLAY:
            return "Replayed"
        return "Asked to cancel" if self._asked.exclude(run__status=Status.CANCELLED).exists() else "Cancelled"

    @property
    def may_change(self) -> bool:
        if self.action.verb == BulkAction.Verb.CANCEL:
            return self.action.is_running or self._asked.filter(run__status__in=OPEN_STATUSES).exists()
        return self.action.is_running or bool(self.replays["open"])

    @property
    def _asked(self) -> QuerySet[BulkItem]:
        sources = [control.source for control in controls() if control.cancels_by_request]
        functions = Function.objects.of(self.action.environment).filter(app__source__in=sources)
        return self._items("done").filter(run__function__in=list(functions.values_list("id", flat=True)))

    @cached_property
    def waiting_for(self) -> str | None:
        watched = self.action.items.filter(is_watched=True)
        unsettled = watched.count() if self.action.is_running else 0
        if not unsettled:
            return None
        held = watched.filter(replay__status=Status.QUEUED, replay__function__paused_at__isnull=False)
        paused = "".join(
            f" {key} is paused." for key in held.values_list("replay__function__key", flat=True).distinct()
        )
        if is_canary(self.action):
            return f"The rest start once the canary has passed: {counted(unsettled, 'replay')} to go.{paused}"
        return f"The brake is watching {counted(unsettled, 'replay')}, and more start as these pass.{paused}"

    def results(self, only: str, cursor: str | None, size: int = PAGE_SIZE) -> Page:
        """Each item gets its `result`: done, skipped or waiting."""
        runs = Run.objects.select_related("function").only("status", "function__name", "function__key", "error_message")
        # Not joined, which would leave out the items whose runs are past the retention.
        items = self._items(only).prefetch_related(Prefetch("run", runs), Prefetch("replay", runs)).order_by("run_id")
        found = list((items.filter(run__gt=read_cursor(cursor, tuple[str])[0]) if cursor else items)[: size + 1])
        for item in found:
            is_done = item.run_id <= self.action.reached
            vars(item)["result"] = "skipped" if item.skip_reason else "done" if is_done else "waiting"
        return Page(found[:size], write_cursor((found[size - 1].run_id,)) if len(found) > size else None)

    @property
    def _eligible(self) -> QuerySet[BulkItem]:
        return self.action.items.filter(skip_reason=None)

    def _is_draft_to(self, verb: str) -> bool:
        return self.action.verb == verb and self.action.state == BulkAction.State.DRAFT

    def _items(self, only: str) -> QuerySet[BulkItem]:
        choices = {
            "done": Q(skip_reason=None, run__lte=self.action.reached),
            "skipped": Q(skip_reason__isnull=False),
            "waiting": Q(skip_reason=None, run__gt=self.action.reached),
            "open": Q(replay__status__in=OPEN_STATUSES),
            **{
                status.value: Q(replay__status=status) for status in (Status.COMPLETED, Status.FAILED, Status.CANCELLED)
            },
        }
        if only and only not in choices:
            raise InvalidFilter([("result", f'Unknown result "{only}". Choose from {", ".join(choices)}.')])
        return self.action.items.filter(choices.get(only, Q()))
