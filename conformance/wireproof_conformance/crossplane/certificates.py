"""Certificates for a function that wireproof starts, and the user's own for one that is running."""

import ssl
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc

from wireproof_conformance.crossplane.client import Endpoint
from wireproof_protos.address import Address
from wireproof_protos.crossplane import CERTIFICATE_FILES
from wireproof_protos.dialing import dial
from wireproof_protos.errors import InputError

SERVER_NAME = "function-under-test"


@dataclass(frozen=True)
class ClientIdentity:
    """A folder with a client's tls.crt and tls.key, and the ca.crt that signed the server's certificate."""

    folder: Path

    @cached_property
    def context(self) -> ssl.SSLContext:
        certificate, key, authority = (self.folder / name for name in CERTIFICATE_FILES)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.set_alpn_protocols(["h2"])
        try:
            context.load_verify_locations(authority)
            context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            cause = (
                "they do not load as a certificate, its key and a CA"
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise InputError(f"{self.folder}: {cause}. It needs {', '.join(CERTIFICATE_FILES)} in PEM.") from None
        return context

    def server_name(self, address: Address, timeout: float) -> str:
        """A name in the server's verified certificate, which is seldom its address. Raises OSError."""
        with self.context.wrap_socket(dial(address, timeout), server_hostname=address.host or None) as secured:
            certificate: dict[str, Any] = secured.getpeercert() or {}
        names = [value for kind, value in certificate.get("subjectAltName", ()) if kind == "DNS"]
        return names[0].replace("*", "any") if names else address.host

    def endpoint(self, address: Address, server_name: str) -> Endpoint:
        certificate, key, authority = ((self.folder / name).read_bytes() for name in CERTIFICATE_FILES)
        return Endpoint(address, grpc.ssl_channel_credentials(authority, key, certificate), server_name)

    def anonymous(self, address: Address, server_name: str) -> Endpoint:
        return Endpoint(address, grpc.ssl_channel_credentials((self.folder / "ca.crt").read_bytes()), server_name)

    def stranger(self, address: Address, server_name: str) -> Endpoint:
        """It trusts the server, but its own certificate is from another CA."""
        import trustme

        leaf = trustme.CA().issue_cert("crossplane")
        authority = (self.folder / "ca.crt").read_bytes()
        credentials = grpc.ssl_channel_credentials(
            authority, leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes()
        )
        return Endpoint(address, credentials, server_name)


def issue(folder: Path) -> tuple[Path, ClientIdentity]:
    """A server's certificate folder, and a client that it should serve."""
    import trustme

    authority = trustme.CA()
    # Crossplane issues RSA keys, so a server need not load any other kind.
    server = authority.issue_cert(SERVER_NAME, "localhost", key_type=trustme.KeyType.RSA)
    for name, leaf in (("server", server), ("client", authority.issue_cert("crossplane"))):
        (folder / name).mkdir(parents=True)
        blobs = (leaf.cert_chain_pems[0], leaf.private_key_pem, authority.cert_pem)
        for file, blob in zip(CERTIFICATE_FILES, blobs, strict=True):
            blob.write_to_path(folder / name / file)
    return folder / "server", ClientIdentity(folder / "client")
