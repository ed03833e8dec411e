from access.models import AuditEntry, Role
from tests.support.access import logged_in, with_token


def test_only_an_operator_may_cancel_and_the_log_names_them(settings, engine):
    first, second = engine.start().run_id, engine.start().run_id
    viewer, operator = (logged_in(settings, engine.environment, role) for role in (Role.VIEWER, Role.OPERATOR))
    assert viewer.get(f"/env/dev/runs/{first}/").context["may"] == {"operate": False, "administer": False}
    assert viewer.post(f"/env/dev/runs/{first}/cancel/").status_code == 403
    operator.post(f"/env/dev/runs/{first}/cancel/", {"reason": "A test order"})
    with_token(settings, engine.environment, Role.OPERATOR).post(f"/api/runs/{second}/cancel")
    entries = AuditEntry.objects.order_by("created_at").values_list("actor", "reason")
    assert list(entries) == [("operator", "A test order"), ("Token operator", "")]
