"""An OpenID Connect issuer, as far as those that check its tokens or ask for one can tell."""

import base64
import time
from typing import Any

from joserfc import jwt
from joserfc.jwk import ECKey, RSAKey

from harness.web import Front, Request, Response, answer

AUDIENCE = "lake"
CLIENT_ID, CLIENT_SECRET = "ingest", "a-secret-for-the-issuer"


class Issuer(Front):
    def __init__(self) -> None:
        super().__init__(self._answer)
        self.keys: dict[str, Any] = {
            "RS256": RSAKey.generate_key(2048, {"kid": "rsa"}),
            "ES256": ECKey.generate_key("P-256", {"kid": "ec"}),
        }

    def token(self, algorithm: str = "RS256", key: Any = None, **claims: object) -> str:
        """A claim that is None is left out."""
        key = key or self.keys[algorithm]
        now = int(time.time())
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": CLIENT_ID, "iat": now, "exp": now + 600}
        stated = {name: value for name, value in {**usual, **claims}.items() if value is not None}
        return jwt.encode({"alg": algorithm, "kid": key.kid}, stated, key, algorithms=[algorithm])

    def _answer(self, request: Request) -> Response:
        if request.path == "/.well-known/openid-configuration":
            return answer({"issuer": self.url, "jwks_uri": f"{self.url}/keys"})
        if request.path == "/keys":
            return answer(
                {"keys": [{**key.as_dict(private=False), "alg": name} for name, key in self.keys.items()]}
            )
        if (
            request.headers.get("authorization")
            == "Basic " + base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        ):
            return answer({"access_token": self.token(), "token_type": "bearer", "expires_in": 600})
        return answer({"error": "invalid_client"}, 401)
