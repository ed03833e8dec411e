"""The answer to a question that starts with why: one sentence, its evidence, and what to do about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self
from urllib.parse import quote
from zlib import crc32

from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from access.models import Environment
from runs.models import Function
from ui.formats import format_exact
from ui.templatetags.stepwell import short_id

MOST_LINKED = 3


@dataclass(frozen=True)
class Link:
    label: str
    href: str

    @classmethod
    def to(cls, label: str, page: str, environment: Environment, /, *subject: object, **query: str) -> Self:
        """`page` names a URL that takes the environment."""
        return cls(label, reverse(page, args=[environment.name, *subject]) + (f"?{urlencode(query)}" if query else ""))

    @classmethod
    def to_run(cls, environment: Environment, run_id: str, what: str = "Run") -> Self:
        return cls.to(f"{what} {short_id(run_id)}", "run", environment, run_id)


@dataclass(frozen=True)
class Fix:
    """A button that posts these fields. `api` is the call that takes them as JSON, if there is one."""

    label: str
    href: str
    fields: Mapping[str, str] = field(default_factory=dict)
    api: str | None = None

    @classmethod
    def on(cls, label: str, action: str, environment: Environment, function: Function, **fields: str) -> Self:
        """`action` is both the name of its URL and the end of its call in the API."""
        call = f"/api/functions/{quote(function.key)}/{action}?{urlencode({'app': function.app.name})}"
        return cls(label, reverse(action, args=[environment.name, function.id]), fields, call)

    @property
    def id(self) -> str:
        """The same in every drawing of a page that polls, so that the button outlasts a redraw."""
        return f"fix-{crc32(repr((self.label, self.href, self.fields)).encode())}"


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    sentence: str
    evidence: Sequence[Link] = ()
    fixes: Sequence[Fix] = ()
    needs_attention: bool = True  # not so for what is meant to happen, such as a sleep

    def for_runs(
        self, environment: Environment, function_key: str, run_ids: Sequence[str], how: str, may_be_more: bool = False
    ) -> "Diagnosis":
        """One line for runs that are alike, where this is about the first. `how` says what they did: "ran twice"."""
        reason = self.sentence[0].lower() + self.sentence[1:]
        links = [Link.to_run(environment, run_id) for run_id in run_ids[:MOST_LINKED]]
        if len(run_ids) == 1:
            sentence = f"A run of {function_key} {how}: {reason}"
            return Diagnosis(self.kind, sentence, [*links, *self.evidence], self.fixes)
        count = f"{'At least ' * may_be_more}{len(run_ids):,}"
        return Diagnosis(self.kind, f"{count} runs of {function_key} {how}. For one of them, {reason}", links)


def exactly(moment: datetime) -> str:
    return format_exact(timezone.localtime(moment))
