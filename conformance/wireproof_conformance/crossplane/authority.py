"""Issues certificates in the shape of Crossplane's own.

The CA and its leaves share one subject and one serial number, and a leaf has no authority key id. Some TLS libraries
take such a leaf for self-signed, and a function built on one would refuse every real Crossplane.
"""

import datetime
import ssl
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_SERIAL_NUMBER = 2022
_LIFETIME = datetime.timedelta(days=3650)
_KEY_USES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement"),
    *("key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)

# Crossplane's country is "Earth", which cryptography will not write. So it goes in as a street, and is changed in DER.
_STREET, _COUNTRY = (bytes.fromhex(start) + b"Earth" for start in ("06035504090c05", "06035504061305"))
_SUBJECT = x509.Name(
    [
        *(
            x509.NameAttribute(oid, "Earth")
            for oid in (NameOID.STREET_ADDRESS, NameOID.STATE_OR_PROVINCE_NAME, NameOID.LOCALITY_NAME)
        ),
        *(x509.NameAttribute(oid, "Crossplane") for oid in (NameOID.ORGANIZATION_NAME, NameOID.COMMON_NAME)),
    ]
)


@dataclass(frozen=True)
class Leaf:
    """In PEM."""

    certificate: bytes
    key: bytes


class Authority:
    def __init__(self) -> None:
        self._key = _new_key()
        builder = _builder(self._key, ["crossplane-root-ca"], ("key_cert_sign", "crl_sign"), is_authority=True)
        identifier = x509.SubjectKeyIdentifier.from_public_key(self._key.public_key())
        self.certificate = self._signed(builder.add_extension(identifier, critical=False))

    def server(self, *names: str) -> Leaf:
        return self._leaf(names, ExtendedKeyUsageOID.SERVER_AUTH)

    def client(self) -> Leaf:
        return self._leaf(["crossplane.crossplane-system"], ExtendedKeyUsageOID.CLIENT_AUTH)

    def _leaf(self, names: Sequence[str], purpose: x509.ObjectIdentifier) -> Leaf:
        key = _new_key()
        builder = _builder(
            key, names, ("digital_signature", "key_encipherment", "data_encipherment"), is_authority=False
        )
        pkcs1 = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        return Leaf(self._signed(builder.add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)), pkcs1)

    def _signed(self, builder: x509.CertificateBuilder) -> bytes:
        draft = builder.sign(self._key, hashes.SHA256())
        body = draft.tbs_certificate_bytes.replace(_STREET, _COUNTRY)
        signature = self._key.sign(body, padding.PKCS1v15(), hashes.SHA256())
        der = draft.public_bytes(serialization.Encoding.DER)
        der = der.replace(draft.tbs_certificate_bytes, body).replace(draft.signature, signature)
        return ssl.DER_cert_to_PEM_cert(der).encode()


def _new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def _builder(
    key: rsa.RSAPrivateKey, names: Sequence[str], uses: Sequence[str], *, is_authority: bool
) -> x509.CertificateBuilder:
    # A day early, for a container engine whose clock is behind.
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    return (
        x509.CertificateBuilder()
        .subject_name(_SUBJECT)
        .issuer_name(_SUBJECT)
        .public_key(key.public_key())
        .serial_number(_SERIAL_NUMBER)
        .not_valid_before(start)
        .not_valid_after(start + _LIFETIME)
        .add_extension(x509.KeyUsage(**{use: use in uses for use in _KEY_USES}), critical=True)
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
    )
