from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from insights.alerts import actions
from insights.alerts.attention import channel_diagnoses, firing_alerts, stale_sentence
from insights.alerts.forms import MuteForm, RuleForm, new_rule
from insights.alerts.models import Rule
from insights.alerts.rules.kinds import KINDS
from runs.pages.acting import shows_refusal
from runs.pages.scope import scope_choices
from ui.forms import posted, render_form
from ui.paging import PAGE_SIZE, keyset_page, page_of_ranked

_HISTORY_SHOWN = 20
_MUTES = {"1h": "1 hour", "4h": "4 hours", "1d": "1 day", "7d": "7 days", "": "Until unmuted"}


@requires_role(Role.VIEWER)
@require_GET
def alerts_page(request: ScopedRequest) -> HttpResponse:
    environment = request.environment
    rules, resolved = list(environment.alert_rules.all()), environment.alerts.filter(resolved_at__isnull=False)
    context = {
        "firing": list(firing_alerts(environment)[:PAGE_SIZE]),
        "more_firing": firing_alerts(environment)[PAGE_SIZE:].count(),
        "rules": rules,
        "rule_page": page_of_ranked(rules, _troubled_first, tuple[bool, int], request.GET.get("rules"), PAGE_SIZE),
        "is_watching": all(rule.state not in (Rule.State.ERROR, Rule.State.STALE) for rule in rules),
        "stale": stale_sentence(rules),
        "failing_channels": channel_diagnoses(environment),
        "has_channels": environment.channels.exists(),
        "suggestions": actions.suggestions(environment),
        "history": keyset_page(resolved, "fired_at", request.GET.get("cursor"), _HISTORY_SHOWN),
        "mutes": _MUTES,
    }
    return render(request, "alerts/list.html", context)


@requires_role(Role.VIEWER)
@require_GET
def alert_page(request: ScopedRequest, alert_id: str) -> HttpResponse:
    alert = actions.get_alert(request.environment, alert_id)
    context = {"alert": alert, "deliveries": list(alert.deliveries.select_related("channel")), "mutes": _MUTES}
    return render(request, "alerts/detail.html", context)


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def rule_page(request: ScopedRequest, rule_id: int | None = None) -> HttpResponse:
    environment = request.environment
    if rule_id is None:
        rule = new_rule(environment, request.GET.get("kind", "failure_rate"))
    else:
        rule = actions.get_rule(environment, rule_id)
    form = RuleForm(rule, posted(request), is_page=True)
    if actions.save_rule(request.actor(), form):
        return _back(request)
    context = {"rule": rule, "kind": KINDS[rule.kind], "kinds": KINDS, **scope_choices(environment)}
    return render_form(request, "alerts/rule.html", form, **context)


@requires_role(Role.OPERATOR)
@require_POST
@shows_refusal("Not done")
def add_suggested(request: ScopedRequest) -> HttpResponse:
    actions.add_suggested_rules(request.actor(), request.POST.get("only", ""))
    return _back(request)


@requires_role(Role.OPERATOR)
@require_POST
def delete_rule(request: ScopedRequest, rule_id: int) -> HttpResponse:
    actions.delete_rule(request.actor(), rule_id)
    return _back(request)


@requires_role(Role.OPERATOR)
@require_POST
def mute(request: ScopedRequest, rule_id: int) -> HttpResponse:
    form = MuteForm(request.POST)
    until = form.until()
    actions.mute(request.actor(form.cleaned_data["reason"]), rule_id, until)
    return _back(request)


@requires_role(Role.OPERATOR)
@require_POST
def unmute(request: ScopedRequest, rule_id: int) -> HttpResponse:
    actions.mute(request.actor(), rule_id, None)
    return _back(request)


@requires_role(Role.OPERATOR)
@require_POST
@shows_refusal("Not done")
def close(request: ScopedRequest, alert_id: str) -> HttpResponse:
    actions.close_alert(request.actor(), alert_id)
    return _back(request)


def _troubled_first(rule: Rule) -> tuple[bool, int]:
    return rule.verdict not in (Rule.State.FIRING, Rule.State.ERROR), rule.id


def _back(request: ScopedRequest) -> HttpResponse:
    return redirect("alerts", request.environment.name)
