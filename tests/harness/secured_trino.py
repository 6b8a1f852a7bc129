"""A Trino server as it is run behind a gateway: HTTPS, a password, and rules for each user."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from harness.certificates import Authority
from harness.process import free_port, write_properties
from harness.trino import Trino

HASH_ROUNDS = 1000
RULES = {
    "impersonation": [{"original_user": "calve", "new_user": ".*"}],
    "queries": [{"user": "calve|test", "allow": ["execute", "view"]}, {"allow": ["execute"]}],
    "catalogs": [{"user": "barred", "allow": "none"}, {"allow": "all"}],
}


class SecuredTrino(Trino):
    """The user `barred` may use no catalog. `url` still takes plain HTTP, for a test's own look-ups."""

    def __init__(self, folder: Path, catalog: Mapping[str, str]) -> None:
        etc, port, password = folder / "etc", free_port(), secrets.token_hex()
        authority = Authority(etc)
        identity = authority.issue("trino")
        (etc / "keystore.pem").write_text(identity.key.read_text() + identity.certificate.read_text())
        salt = secrets.token_bytes(8)
        digest = hashlib.pbkdf2_hmac("sha1", password.encode(), salt, HASH_ROUNDS)
        (etc / "passwords").write_text(f"calve:{HASH_ROUNDS}:{salt.hex()}:{digest.hex()}\n")
        (etc / "rules.json").write_text(json.dumps(RULES))
        write_properties(
            etc / "password-authenticator.properties",
            {"password-authenticator.name": "file", "file.password-file": etc / "passwords"},
        )
        write_properties(
            etc / "access-control.properties",
            {"access-control.name": "file", "security.config-file": etc / "rules.json"},
        )
        settings = {
            "http-server.https.enabled": "true",
            "http-server.https.port": port,
            "http-server.https.keystore.path": etc / "keystore.pem",
            "http-server.authentication.type": "PASSWORD",
            "http-server.authentication.allow-insecure-over-http": "true",
            "internal-communication.shared-secret": secrets.token_hex(),
        }
        self.gateway_entry = {
            "url": f"https://127.0.0.1:{port}",
            "password": password,
            "tls": {"ca_file": str(authority.certificate)},
        }
        super().__init__(folder, catalog, more_settings=settings, more_plugins=["password-authenticators"])
