import pytest

from access.models import AuditEntry
from access.secrets import decrypt
from sources.temporal.models import Namespace
from sources.temporal.namespaces.addresses import read_target
from sources.temporal.namespaces.forms import NamespaceForm
from tests.support.server import free_port

NEW, KEY = "/env/dev/apps/temporal/new/", "a-very-secret-key"


def tried(client, url=NEW, **fields):
    return client.post(url, fields, headers={"HX-Request": "true"}).text


def test_targets():
    assert read_target("Temporal.internal") == ("temporal.internal:7233", "default")
    assert read_target("[::1]:7000/orders.a1b2c") == ("[::1]:7000", "orders.a1b2c")
    for text in ("", "http://localhost:7233", "host:0", "host:70000", "user@host", "host:7233/a\0"):
        with pytest.raises(ValueError, match=r"HOST:PORT|printable"):
            read_target(text)


def test_trying_a_connection_says_what_is_wrong_and_saves_nothing(client, environment, namespace):
    address = namespace.address
    assert f"has the namespace {namespace.name}" in tried(client, address=address, name=namespace.name)
    assert "has no namespace &quot;absent&quot;" in tried(client, address=address, name="absent")
    assert "it does not use TLS" in tried(client, address=address, tls="on")
    assert "the connection was refused" in tried(client, address=f"127.0.0.1:{free_port()}")
    assert "only ASCII" in tried(client, address=address, api_key="two words")
    assert not Namespace.objects.exists()


def test_a_key_is_never_sent_in_the_clear(environment):
    form = NamespaceForm({"address": "temporal.invalid", "api_key": KEY}, Namespace(environment=environment))
    assert list(form.errors) == ["tls"]


def test_a_key_is_stored_encrypted_never_shown_and_never_sent_elsewhere(client, environment, namespace):
    fields = {"address": namespace.address, "name": namespace.name}
    pages = [client.post(NEW, {**fields, "api_key": KEY}, follow=True)]
    stored = Namespace.objects.get()
    own = f"/env/dev/apps/temporal/{stored.id}/"
    pages += [again := client.post(NEW, {**fields, "api_key": KEY}), client.post(own, fields, follow=True)]
    assert "has been added already" in again.text
    assert "Enter the key again" in tried(client, own, address=f"127.0.0.1:{free_port()}")
    pages += map(client.get, [own, "/env/dev/apps/temporal/", f"/env/dev/apps/{stored.app_id}/temporal/"])
    assert [page.status_code for page in pages] == [200, 400, 200, 200, 200, 200]
    assert KEY not in repr([[page.text for page in pages], *Namespace.objects.values(), *AuditEntry.objects.values()])
    assert decrypt(Namespace.objects.get().encrypted_api_key) == KEY

    client.post(f"{own}remove/")
    assert Namespace.objects.get().encrypted_api_key == ""
    assert client.get(own).status_code == 404
    assert sorted(AuditEntry.objects.values_list("verb", flat=True)) == [
        "add namespace",
        "edit namespace",
        "remove namespace",
    ]
