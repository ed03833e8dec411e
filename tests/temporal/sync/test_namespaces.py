import pytest

from access.models import AuditEntry
from access.secrets import decrypt
from sources.temporal.models import Namespace
from sources.temporal.namespaces.addresses import read_target
from sources.temporal.namespaces.forms import NamespaceForm
from tests.support.server import free_port
from tests.support.tls_front import KEY, self_signed, tls_front

NEW = "/env/dev/apps/temporal/new/"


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


def test_a_server_that_needs_tls_and_a_key_says_plainly_which_is_wrong(client, environment, namespace):
    def said(front, **changes):
        fields = {"address": front.address, "name": namespace.name, "tls": "on", "api_key": KEY}
        return tried(client, **{**fields, "ca_certificate": front.certificate, **changes})

    with tls_front(namespace.address) as front:
        assert "Temporal answers" in said(front)
        assert "refused access (Not valid: Bearer …). Check the API key.<" in said(front, api_key="mistyped")
        assert "It may need an API key.<" in said(front, api_key="")
        for certificate in ("", self_signed()[0]):
            assert "is not trusted" in said(front, ca_certificate=certificate)
        assert "for another name" in said(front, address=front.address.replace("127.0.0.1", "localhost"))
        assert "whether it needs TLS" in said(front, tls="", ca_certificate="")
        assert "Turn TLS on" in said(front, tls="")
        assert "as PEM" in said(front, ca_certificate="ca.pem")
    for options, cause in (({"days_left": -1}, "has expired"), ({"is_authority": True}, "CA:TRUE")):
        with tls_front(namespace.address, **options) as front:
            assert cause in said(front)


def test_a_private_key_that_is_pasted_with_the_certificate_is_dropped(environment):
    certificate, private = self_signed()
    fields = {"address": "127.0.0.1", "tls": "on", "ca_certificate": (private + certificate).replace("\n", "\r\n")}
    form = NamespaceForm(fields, Namespace(environment=environment))
    assert form.is_valid()
    assert form.settings.ca_certificate == certificate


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
