"""Certificates for a function that wireproof starts, and the user's own for one that is running."""

import ssl
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import grpc
from cryptography import x509

from wireproof_conformance.crossplane.authority import Authority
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
        # gRPC verifies the server. OpenSSL would take a certificate of Crossplane's for self-signed.
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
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

    def presented(self, address: Address, timeout: float) -> bytes:
        """The server's certificate in DER, not verified. Raises OSError."""
        with self.context.wrap_socket(dial(address, timeout), server_hostname=address.host or None) as secured:
            return secured.getpeercert(binary_form=True) or b""

    def endpoint(self, address: Address, server_name: str) -> Endpoint:
        certificate, key, authority = ((self.folder / name).read_bytes() for name in CERTIFICATE_FILES)
        return Endpoint(address, grpc.ssl_channel_credentials(authority, key, certificate), server_name)

    def anonymous(self, address: Address, server_name: str) -> Endpoint:
        return Endpoint(address, grpc.ssl_channel_credentials((self.folder / "ca.crt").read_bytes()), server_name)

    def stranger(self, address: Address, server_name: str) -> Endpoint:
        """It trusts the server, but its own certificate is that of another cluster's Crossplane."""
        leaf, authority = Authority().client(), (self.folder / "ca.crt").read_bytes()
        return Endpoint(address, grpc.ssl_channel_credentials(authority, leaf.key, leaf.certificate), server_name)


def name_in(certificate: bytes) -> str:
    """One that the certificate is valid for, which is seldom the server's address. Empty if it has none."""
    try:
        extensions = x509.load_der_x509_certificate(certificate).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value.get_values_for_type(x509.DNSName)
    except (ValueError, x509.ExtensionNotFound):
        return ""
    return names[0].replace("*", "any") if names else ""


def issue(folder: Path) -> tuple[Path, ClientIdentity]:
    """A server's certificate folder, and a client that it should serve."""
    authority = Authority()
    for name, leaf in (("server", authority.server(SERVER_NAME, "localhost")), ("client", authority.client())):
        (folder / name).mkdir(parents=True)
        for file, content in zip(CERTIFICATE_FILES, (leaf.certificate, leaf.key, authority.certificate), strict=True):
            (folder / name / file).write_bytes(content)
    return folder / "server", ClientIdentity(folder / "client")
