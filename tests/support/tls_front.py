"""A front for a Temporal dev server that needs TLS and an API key, with a self-signed certificate for 127.0.0.1."""

import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.support.directories import scratch_directory

KEY = "a-very-secret-key"


def self_signed(days_left=1, is_authority=False):
    """A certificate and its private key, as PEM."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=Test")
    until = datetime.now(UTC) + timedelta(days=days_left)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, until - timedelta(days=2), until)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return certificate.public_bytes(Encoding.PEM).decode(), private.decode()


@contextmanager
def tls_front(address, **options):
    """`lose_answers_to` takes the name of a call."""
    certificate, private = self_signed(**options)
    with scratch_directory() as directory:
        for name, text in {"certificate.pem": certificate, "key.pem": private, "lose": ""}.items():
            (directory / name).write_text(text)
        command = ["node", Path(__file__).with_suffix(".mjs"), directory, address, KEY]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as front:
            try:
                yield SimpleNamespace(
                    address=f"127.0.0.1:{int(front.stdout.readline())}",
                    certificate=certificate,
                    lose_answers_to=(directory / "lose").write_text,
                )
            finally:
                front.kill()
