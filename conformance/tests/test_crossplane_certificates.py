"""Our certificates have the shape of Crossplane's, so a server that would drop a real Crossplane drops us too."""

import datetime
import ssl

import pytest
from cryptography import x509

from wireproof_conformance.crossplane import certificates

# cryptography reads the country "Earth", with a warning.
pytestmark = pytest.mark.filterwarnings("ignore:Attribute's length", "ignore:Country names")


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    server, client = certificates.issue(tmp_path_factory.mktemp("tls"))
    return server, client.folder


def test_the_leaves_look_like_their_authority(folders):
    authority = x509.load_pem_x509_certificate((folders[0] / "ca.crt").read_bytes())

    assert authority.subject.rfc4514_string() == "CN=Crossplane,O=Crossplane,L=Earth,ST=Earth,C=Earth"
    for folder in folders:
        leaf = x509.load_pem_x509_certificate((folder / "tls.crt").read_bytes())
        leaf.verify_directly_issued_by(authority)
        assert (leaf.subject, leaf.serial_number) == (authority.subject, authority.serial_number)
        assert leaf.not_valid_before_utc < datetime.datetime.now(datetime.UTC) < leaf.not_valid_after_utc
        kinds = {type(extension.value) for extension in leaf.extensions}
        assert kinds == {x509.KeyUsage, x509.ExtendedKeyUsage, x509.BasicConstraints, x509.SubjectAlternativeName}
        assert (folder / "tls.key").read_text().startswith("-----BEGIN RSA")


@pytest.mark.skipif(ssl.OPENSSL_VERSION_INFO < (3,), reason="It is OpenSSL 3 that takes them for self-signed.")
def test_a_server_that_verifies_with_openssl_refuses_our_client(folders):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(folders[0] / "ca.crt")
    context.load_cert_chain(folders[0] / "tls.crt", folders[0] / "tls.key")
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = context.wrap_bio(up, down, server_side=True)
    client = certificates.ClientIdentity(folders[1]).context.wrap_bio(down, up)

    for side in (client, server):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()

    with pytest.raises(ssl.SSLCertVerificationError, match=r"self.signed"):
        server.do_handshake()
