"""How the SDKs differ in what they need of a call."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    checkpoints: bool = False
    fetches_state: bool = False  # it understands `use_api`
    verifies_raw_body: bool = False  # and not its canonical form
    reads_lone_surrogates: bool = False
    reads_spans: bool = False  # given a `traceparent`, it exports its spans and the AI usage in them
    discovery_id: str = "step"  # `ctx.step_id` when no step is asked for


# By a word in the name that the SDK gives when it syncs.
_DIALECTS = {
    ("py", "python"): Dialect(fetches_state=True),
    ("js", "typescript"): Dialect(checkpoints=True, fetches_state=True, reads_lone_surrogates=True, reads_spans=True),
    ("java", "kt", "elixir"): Dialect(verifies_raw_body=True),
    # Any other id turns its checkpoints off. They ignore INNGEST_BASE_URL, and would take the step's output and the
    # signing key to Inngest's cloud.
    ("go",): Dialect(discovery_id="discovery"),
}


def dialect_of(sdk: str) -> Dialect:
    language = sdk.partition(":")[0].removeprefix("inngest-").lower()
    return next((dialect for names, dialect in _DIALECTS.items() if language in names), Dialect(checkpoints=True))
