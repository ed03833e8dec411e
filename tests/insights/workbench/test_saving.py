from django.test import Client

from access.models import AuditEntry, Environment
from insights.models import SavedQuery
from tests.insights.workbench.browsing import PAGE, post, words


def save(client, name, **fields):
    client.get(PAGE)
    return f"saved/{post(client, 'saved/', name=name, **{'sql': 'SELECT 1'} | fields).context['saved'].id}/"


def test_a_query_keeps_its_text_and_chart_through_update_and_rename(client, environment):
    path = save(client, "<Daily>", sql="\nSELECT\r\n1 ", chart="view=bar&value=a&value=b&junk=1")
    page = client.get(PAGE + path)
    assert (page.context["sql"], page.context["choice"].query) == ("\nSELECT\n1 ", "view=bar&value=a&value=b")
    assert "data-stored" in page.text
    assert "<Daily>" not in page.text
    post(client, f"{path}update/", sql="SELECT 2", chart="", name="ignored")
    post(client, f"{path}rename/", name="Weekly", sql="ignored")
    assert list(SavedQuery.objects.values_list("name", "sql", "chart")) == [("Weekly", "SELECT 2", "")]
    assert "data-stored" not in client.get(PAGE + path, {"sql": "SELECT 3"}).text
    post(client, f"{path}delete/")
    assert client.get(PAGE + path).status_code == 404


def test_a_private_query_is_hidden_from_other_browsers_and_the_audit_log(client, environment):
    path, stranger = save(client, "Secret"), Client()
    assert "Private to this browser" in words(client.get(PAGE + path))
    assert "Secret" not in stranger.get(PAGE).text
    assert stranger.get(PAGE + path).status_code == 404
    for act in ("update", "rename", "delete", "delete-shared"):
        assert post(stranger, f"{path}{act}/", name="Taken", sql="SELECT 2").status_code == 404
    assert client.cookies["stepwell_browser"].value not in SavedQuery.objects.get(name="Secret").owner
    assert not AuditEntry.objects.exists()


def test_a_shared_query_is_read_by_all_and_edited_by_its_owner(client, environment):
    path, colleague = save(client, "Ours", is_shared="true"), Client()
    assert "Shared by someone else" in words(colleague.get(PAGE + path))
    assert post(colleague, f"{path}update/", sql="SELECT 2").status_code == 404
    post(client, f"{path}rename/", name="Mine", is_shared="false")
    assert colleague.get(PAGE + path).status_code == 404
    post(client, f"{path}rename/", name="Ours again", is_shared="true")
    post(colleague, f"{path}delete-shared/")
    assert not SavedQuery.objects.exists()
    assert list(AuditEntry.objects.order_by("created_at").values_list("summary", flat=True)) == [
        'Share the query "Ours"',
        'Unshare the query "Ours"',
        'Share the query "Ours again"',
        'Delete the query "Ours again"',
    ]


def test_a_query_stays_in_its_environment(client, environment):
    path = save(client, "Moved", is_shared="true")
    SavedQuery.objects.update(environment=Environment.objects.create(name="other"))
    assert "Moved" not in client.get(PAGE).text
    assert client.get(PAGE + path).status_code == post(client, f"{path}delete/").status_code == 404


def test_what_cannot_be_saved_is_refused_with_the_cause(client, environment):
    for fields, cause in (
        ({"name": " "}, "Give the query a name"),
        ({"name": "n" * 121}, "at most 120 characters"),
        ({"sql": " \n"}, "no SQL to save"),
        ({"sql": "SELECT '\0'"}, "Null characters"),
    ):
        response = post(client, "saved/", **{"name": "Fine", "sql": "SELECT 1"} | fields)
        assert (response.status_code, cause in words(response)) == (400, True)
    assert not SavedQuery.objects.exists()
