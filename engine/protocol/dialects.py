"""How the SDKs differ in what they need of a call."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    checkpoints: bool = False
    fetches_state: bool = False  # it understands `use_api`
    verifies_raw_body: bool = False  # and not its canonical form
    reads_lone_surrogates: bool = False


# By a word in the name that the SDK gives when it syncs.
_DIALECTS = {
    ("py", "python"): Dialect(fetches_state=True),
    ("js", "typescript"): Dialect(checkpoints=True, fetches_state=True, reads_lone_surrogates=True),
    ("java", "kt", "elixir"): Dialect(verifies_raw_body=True),
}


def dialect_of(sdk: str) -> Dialect:
    """Any other is taken to be like Go's."""
    language = sdk.partition(":")[0].removeprefix("inngest-").lower()
    return next((dialect for names, dialect in _DIALECTS.items() if language in names), Dialect(checkpoints=True))
