"""Names that only one open run may have: the signal that it waits for, or its singleton key."""

from collections.abc import Collection, Sequence

import msgspec

from db.statements import as_json
from engine.digests import digest
from engine.sql import sql


class NameClaim(msgspec.Struct):
    digest: str
    run_id: str
    step_key: str = ""
    replaces: bool = False  # takes the name from whoever has it


def signal_name(environment_id: int, signal: str) -> str:
    return digest("signal", environment_id, signal)


def holders_of(digests: Collection[str]) -> dict[str, str]:
    """The id of the run that has each name, for those that are taken."""
    return dict(sql.run("load_names", digests=list(digests)))


def take_names(claims: Sequence[NameClaim]) -> list[NameClaim]:
    """Returns the claims that were refused. The caller has locked or is creating their runs."""
    refused = []
    while claims:
        # One statement can change a row only once, so rivals go in turn.
        firsts = {claim.digest: claim for claim in reversed(claims)}
        taken = {row[0] for row in sql.run("take_names", claims=as_json(firsts.values()))}
        refused += [claim for claim in firsts.values() if claim.digest not in taken]
        claims = [claim for claim in claims if claim is not firsts[claim.digest]]
    return refused
