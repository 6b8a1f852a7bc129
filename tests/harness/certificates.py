"""A certificate authority for one test."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


def private_pem(key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.certificate = self._sign(
            "authority", self._key, x509.BasicConstraints(ca=True, path_length=None)
        )

    def issue(self, name: str) -> Identity:
        """For 127.0.0.1."""
        key = ec.generate_private_key(ec.SECP256R1())
        (self._folder / f"{name}.key").write_bytes(private_pem(key))
        address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        return Identity(self._sign(name, key, address), self._folder / f"{name}.key")

    def _sign(self, name: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> Path:
        now = datetime.now(UTC)
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, "authority"))
        period = now - timedelta(hours=1), now + timedelta(days=1)
        draft = x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), *period
        )
        path = self._folder / f"{name}.pem"
        path.write_bytes(
            draft.add_extension(extension, critical=True).sign(self._key, hashes.SHA256()).public_bytes(PEM)
        )
        return path
