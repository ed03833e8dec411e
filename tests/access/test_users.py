import re
from contextlib import nullcontext

import pytest
from click.testing import CliRunner
from django.contrib.auth import authenticate
from django.contrib.auth.models import User
from django.test import Client

from access.models import AuditEntry, Environment, Membership, Role
from console.cli import users as commands
from insights.models import SavedQuery
from tests.support.access import logged_in, site_admin

USERS, PASSWORD = "/env/dev/settings/users", "a long and odd phrase"


def choose_password(page):
    link, browser = re.search(r"/welcome/[\w-]+/", page)[0], Client()
    assert browser.post(link, {"password": PASSWORD, "again": PASSWORD}).status_code == 302
    assert Client().get(link).status_code == 404
    return browser


def test_a_site_admin_adds_resets_and_removes_a_user(settings, environment):
    root = site_admin(settings)
    added = root.post(f"{USERS}/new/", {"username": "Support", f"role_{environment.id}": Role.VIEWER})
    assert "already a user" in root.post(f"{USERS}/new/", {"username": "support"}).text
    browser, user = choose_password(added.text), User.objects.get(username="support")
    assert browser.get("/env/dev/runs/").status_code == 200

    reset = root.post(f"{USERS}/{user.id}/reset/")
    assert browser.get("/").url == "/login/"
    assert authenticate(username="support", password=PASSWORD) is None
    browser = choose_password(reset.text)

    root.post(f"{USERS}/{user.id}/remove/")
    assert browser.get("/").url == "/login/"
    assert list(AuditEntry.objects.filter(actor="root").order_by("created_at").values_list("summary", flat=True)) == [
        "Add the user support",
        "Give support the viewer role",
        "Reset the password of support",
        "Remove the user support",
    ]


def test_the_last_site_admin_stays(settings, environment):
    root = site_admin(settings)
    own = f"{USERS}/{User.objects.get().id}/"
    assert "last site admin" in root.post(own, {}).text
    assert "last site admin" in root.post(f"{own}remove/").text
    site_admin(settings, "second")
    root.post(own, {})
    assert "no role yet" in root.get("/").text


def test_an_admin_of_staging_gains_nothing_elsewhere(settings, environment):
    staging = Environment.objects.create(name="staging")
    admin, colleague = logged_in(settings, staging, Role.ADMIN), logged_in(settings, environment, Role.OPERATOR)
    assert admin.get("/runs/").url == "/env/staging/runs/"
    assert admin.post("/env/dev/settings/members/", {"username": "admin", "role": Role.ADMIN}).status_code == 404
    for user in User.objects.all():
        for page in ("environments/", "users/new/", *(f"users/{user.id}/{act}" for act in ("", "reset/", "remove/"))):
            assert admin.post(f"/env/staging/settings/{page}", {"is_site_admin": "on"}).status_code == 403
    assert admin.post("/env/staging/apps/temporal/new/", {"address": "127.0.0.1:1"}).status_code == 403

    admin.post("/env/staging/settings/members/", {"username": "operator", "role": Role.VIEWER})
    assert colleague.get("/env/staging/runs/").context["places"] == [("dev", "Operator"), ("staging", "Viewer")]
    admin.post("/env/staging/settings/members/", {"username": "operator", "role": ""})
    assert colleague.get("/env/staging/runs/").status_code == 404
    assert colleague.get("/env/dev/runs/").status_code == 200


def test_saved_queries_belong_to_the_user(settings, environment):
    author, other = (logged_in(settings, environment, Role.VIEWER, name) for name in ("author", "other"))
    author.post("/env/dev/insights/saved/", {"name": "Private", "sql": "SELECT 1"})
    author.post("/env/dev/insights/saved/", {"name": "Shared", "sql": "SELECT 1", "is_shared": "on"})
    private = f"/env/dev/insights/saved/{SavedQuery.objects.get(name='Private').id}/rename/"
    elsewhere = Client()
    elsewhere.force_login(User.objects.get(username="author"))
    assert [one.post(private, {"name": "Mine"}).status_code for one in (other, elsewhere)] == [404, 200]
    User.objects.get(username="author").delete()
    assert SavedQuery.objects.get().name == "Shared"


@pytest.fixture
def run(closed, monkeypatch, tmp_path):
    monkeypatch.setattr(commands, "open_database", lambda *_: nullcontext())  # Django is on the tests' own

    def invoke(*arguments, typed=f"{PASSWORD}\n"):
        return CliRunner().invoke(commands.user, [*arguments, "--data-dir", str(tmp_path)], typed).output

    return invoke


def test_users_from_the_command_line(run):
    assert "too short" in run("add", "root", typed="short\n")
    assert "standard input" in run("add", "root", typed="")
    assert "UTF-8" in run("add", "root", typed=b"\xff" * 20)
    assert run("add", "root", typed=f"\ufeff{PASSWORD}\r\n") == "Added root, as a site admin.\n"
    assert authenticate(username="root", password=PASSWORD).is_superuser
    assert "--role or --site-admin" in run("add", "second")
    assert "valid username" in run("add", "two words", "--site-admin")

    choose_password(run("add", "second", "--role", "operator", "--environment", "dev", "--link"))
    assert Membership.objects.get().role == Role.OPERATOR
    assert re.search("root +site admin.*\nsecond +operator in dev", run("list"))
    run("reset", "Second", typed="another odd phrase")
    assert authenticate(username="second", password="another odd phrase")
    assert "last site admin" in run("remove", "root")
    assert run("remove", "second") == "Removed second.\n"


def test_a_user_added_to_a_new_database_is_told_so_and_another_databases_address_is_not_used(run, tmp_path):
    made = CliRunner().invoke(commands.user, ["add", "root", "--link", "--data-dir", str(tmp_path / "new")])
    assert f"Making a new database in {tmp_path / 'new'}" in made.stderr
    (tmp_path / "address").write_text("http://embedded.test")
    assert run("reset", "root", "--link").startswith("http://embedded.test/welcome/")
    assert run("reset", "root", "--link", "--database-url", "postgresql:///x").startswith("http://127.0.0.1:8288/")
