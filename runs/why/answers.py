"""Why a run is not moving, or ran twice."""

from access.models import Environment
from runs.control import control_for, controls
from runs.models import Attempt, Function, Run, Status
from runs.why.diagnosis import Diagnosis, Fix, Link, exactly
from runs.why.holdups import load_holdups
from runs.why.repeats import recent_repeats, why_repeated
from runs.why.replayers import why_replayed
from ui.formats import MOST_COUNTED, capped

_MOST_PAUSED = 20


def diagnose_run(run: Run) -> list[Diagnosis]:
    """The most telling first. A run that is executing, or has ended, and ran only once has none."""
    return [*(_why_open(run) if run.is_open else ()), *why_repeated(run), *why_replayed(run)]


def needing_attention(environment: Environment) -> list[Diagnosis]:
    """Runs that are stuck, missed their event or ran twice, those that are alike in one line. It reads samples."""
    paused = Function.objects.of(environment).filter(paused_at__isnull=False).order_by("-paused_at")[:_MOST_PAUSED]
    return [
        *(found for control in controls() for found in control.needing_attention(environment)),
        *filter(None, (why_holding(environment, function) for function in paused)),
        *recent_repeats(environment),
    ]


def _why_open(run: Run) -> list[Diagnosis]:
    paused = []
    if run.status == Status.QUEUED and run.function.paused_at:
        sentence = "Its function is paused, so it waits until that is resumed."
        paused = [_paused(run.environment, run.function, sentence)]
    return control_for(run.source).why_held(run, paused or list(filter(None, [_by_its_steps(run)])))


def why_holding(environment: Environment, function: Function) -> Diagnosis | None:
    if not (count := control_for(function.app.source).count_held(function, MOST_COUNTED + 1)):
        return None
    runs = "a run waits" if count == 1 else f"{capped(count)} runs wait"
    return _paused(environment, function, f"The function {function.key} is paused, and {runs} until it is resumed.")


def resume_fix(environment: Environment, function: Function) -> Fix:
    return Fix.on("Resume and run all queued", "resume", environment, function)


def _paused(environment: Environment, function: Function, sentence: str) -> Diagnosis:
    resume = resume_fix(environment, function)
    return Diagnosis("paused", sentence, [Link.to("See the function", "function", environment, function.id)], [resume])


def _by_its_steps(run: Run) -> Diagnosis | None:
    """What the execution tables say, whatever the source."""
    if run.status == Status.QUEUED and run.scheduled_at:
        sentence = f"Its event asked it to start at {exactly(run.scheduled_at)}."
        return Diagnosis("scheduled", sentence, needs_attention=False)
    holding, wait = load_holdups([run]).get(run.id, (None, None))
    if holding is None:
        return None
    evidence = [Link.to("See the step", "run", run.environment, run.id, step=holding.step_key)]
    when = holding.wake_at and exactly(holding.wake_at)
    if wait:
        awaited = " ".join(filter(None, [wait.subject, wait.name]))
        sentence = f"{holding.name} waits for the {awaited}{f' until {when}' if when else ''}."
        if holding.child_run_id:
            evidence = [Link.to_run(run.environment, holding.child_run_id, "See the run")]
    elif not when:
        return None
    elif holding.kind == Attempt.Kind.SLEEP:
        sentence = f"{holding.name} sleeps until {when}."
    else:
        sentence = f"Attempt {holding.number} of {holding.name} failed, and the next is due at {when}."
    return Diagnosis(holding.status, sentence, evidence, needs_attention=False)
