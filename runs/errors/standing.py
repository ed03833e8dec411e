"""Where one failed run stands: its chain's state, and what gives it that."""

from dataclasses import dataclass

from runs.ledger import UNRECOVERED, Recovery, recovery
from runs.models import OPEN_STATUSES, Dismissal, Failure, Run, Status

_EVIDENCE = {
    Recovery.RECOVERED: (Status.COMPLETED,),
    Recovery.REPLAYING: OPEN_STATUSES,
    Recovery.FAILED_AGAIN: (Status.FAILED,),
}


@dataclass(frozen=True)
class Standing:
    state: str
    replay: Run | None  # the latest that gives it this state
    dismissal: Dismissal | None
    error_group: str | None

    @property
    def is_unrecovered(self) -> bool:
        return self.state in UNRECOVERED


def standing_of(run: Run) -> Standing:
    state = Run.objects.filter(id=run.id).values_list(recovery(), flat=True).get()
    replays = Run.objects.filter(original=run.chain_id, status__in=_EVIDENCE.get(state, ())).for_table()
    return Standing(
        state,
        replays.order_by("queued_at", "id").last(),
        Dismissal.objects.filter(chain_id=run.chain_id).first() if state == Recovery.DISMISSED else None,
        Failure.objects.filter(run=run, is_final=True).values_list("error_group", flat=True).first(),
    )
