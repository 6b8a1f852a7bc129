"""One broker, with a listener for each way of signing in."""

import base64
import datetime
import subprocess
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from harness import issuer as oidc
from harness.broker import Broker
from harness.calve import Calve
from harness.certificates import Authority
from harness.kafka import Cluster, numbered
from harness.paths import CHECKOUT, installed
from harness.process import LIGHT_JVM, free_port

PASSWORD = "a-secret-for-kafka"
MODULES = "org.apache.kafka.common.security"


class Secured:
    def __init__(self, folder, issuer):
        self.issuer, self.authority, self.token_file = issuer, Authority(folder / "tls"), folder / "token"
        own = self.authority.issue("broker")
        (keystore := folder / "broker.pem").write_bytes(own.key.read_bytes() + own.certificate.read_bytes())
        protocols = {"TLS": "SSL", "MUTUAL": "SSL", "USERS": "SASL_SSL", "IAM": "SASL_SSL"}
        self.ports = {name: free_port() for name in protocols}
        modules = {
            "plain": f'plain.PlainLoginModule required user_calve="{PASSWORD}"',
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="own"',
        }
        users = {f"{name}.sasl.jaas.config": f"{MODULES}.{module};" for name, module in modules.items()}
        users["sasl.enabled.mechanisms"] = ",".join(modules).upper()
        validator = f"{MODULES}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        users["oauthbearer.sasl.server.callback.handler.class"] = validator
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "listener.name.mutual.ssl.client.auth": "required",
            **{f"listener.name.users.{name}": value for name, value in users.items()},
            "sasl.oauthbearer.jwks.endpoint.url": f"{issuer.url}/keys",
            "sasl.oauthbearer.expected.audience": oidc.AUDIENCE,
            "sasl.oauthbearer.expected.issuer": issuer.url,
            "listener.name.iam.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.iam.oauthbearer.sasl.jaas.config": users["oauthbearer.sasl.jaas.config"],
            "listener.name.iam.oauthbearer.sasl.server.callback.handler.class": "TokenRecorder",
        }
        jars = f"{installed('CALVE_KAFKA_JARS')}/*"
        subprocess.run(
            [
                "javac",
                "-proc:none",
                "-cp",
                jars,
                "-d",
                folder,
                CHECKOUT / "tests/jvm/kafka/TokenRecorder.java",
            ],
            check=True,
        )
        jvm = [
            *LIGHT_JVM,
            f"--class-path={folder}:{jars}",
            f"-Dtoken.file={self.token_file}",
            f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={issuer.url}/keys",
        ]
        listeners = {name: (protocols[name], port, port) for name, port in self.ports.items()}
        self.broker = Broker(folder / "kafka", jvm, listeners=listeners, settings=settings)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with oidc.Issuer() as issuer:
        made = Secured(tmp_path_factory.mktemp("secured"), issuer)
        with made.broker:
            made.cluster = Cluster(made.broker.address)
            user = UserScramCredentialUpsertion(
                "calve", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), PASSWORD.encode()
            )
            made.cluster.admin.alter_user_scram_credentials([user])["calve"].result()
            yield made


@pytest.fixture
def calve(tmp_path, secured):
    with Calve(tmp_path, secured.cluster) as program:
        yield program


def ways(secured):
    """The listener, the right properties, wrong ones, and the setting that Calve should then name."""
    client, stranger = secured.authority.issue("client"), Authority(secured.token_file.with_name("other"))
    tls = {"security.protocol": "SSL", "ssl.ca.location": str(secured.authority.certificate)}
    sasl = {**tls, "security.protocol": "SASL_SSL"}
    user = {**sasl, "sasl.username": "calve", "sasl.password": PASSWORD}
    mutual = {**tls, "ssl.certificate.location": str(client.certificate), "ssl.key.location": str(client.key)}
    oauth = {
        **sasl,
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": f"{secured.issuer.url}/token",
        "sasl.oauthbearer.client.id": oidc.CLIENT_ID,
        "sasl.oauthbearer.client.secret": oidc.CLIENT_SECRET,
    }
    return {
        "tls": ("TLS", tls, {**tls, "ssl.ca.location": str(stranger.certificate)}, "ssl.ca.location"),
        "protocol": ("TLS", tls, {}, "security.protocol"),
        "mutual": ("MUTUAL", mutual, tls, "ssl.certificate.location"),
        "plain": (
            "USERS",
            {**user, "sasl.mechanism": "PLAIN"},
            {**user, "sasl.mechanism": "PLAIN", "sasl.password": "a-secret-for-none"},
            "sasl.password",
        ),
        "scram": (
            "USERS",
            {**user, "sasl.mechanism": "SCRAM-SHA-512"},
            {**user, "sasl.mechanism": "SCRAM-SHA-256"},
            "sasl.mechanism",
        ),
        "oauth": (
            "USERS",
            oauth,
            {**oauth, "sasl.oauthbearer.client.secret": "a-secret-for-none"},
            "client.secret",
        ),
    }


def read_through(calve, secured, listener, properties):
    topic = secured.cluster.create_topic()
    topic.send(numbered(0, 10))
    calve.config["kafka"]["main"] |= {
        "brokers": f"127.0.0.1:{secured.ports[listener]}",
        "properties": properties,
    }
    table = calve.define(topic)
    calve.call("run", "--until-caught-up", "--log-level", "debug")
    return table.ids()


@pytest.mark.parametrize("way", ["tls", "protocol", "mutual", "plain", "scram", "oauth"])
def test_it_signs_in_and_names_what_is_wrong(calve, secured, way):
    listener, right, wrong, setting = ways(secured)[way]
    assert read_through(calve, secured, listener, right) == list(range(10))

    calve.config["kafka"]["main"]["properties"] = wrong
    assert setting in calve.call("check", "--log-level", "debug", expect=1).stderr.rpartition("; ")[2]
    assert not [each.name for each in calve.processes if "a-secret-for" in each.stdout + each.stderr]


def test_its_token_for_amazon_msk_is_the_one_that_boto_would_sign(calve, secured):
    calve.environment = {
        "AWS_ACCESS_KEY_ID": "id",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_SESSION_TOKEN": "a/b+c=",
        "AWS_REGION": "eu-west-1",
    }
    properties = {"sasl.mechanism": "AWS_MSK_IAM", "ssl.ca.location": str(secured.authority.certificate)}
    assert read_through(calve, secured, "IAM", properties) == list(range(10))

    sent = urlsplit(base64.urlsafe_b64decode(secured.token_file.read_text() + "==").decode())
    signed_at = datetime.datetime.fromisoformat(parse_qs(sent.query)["X-Amz-Date"][0])
    request = AWSRequest(
        "GET", "https://kafka.eu-west-1.amazonaws.com/", params={"Action": "kafka-cluster:Connect"}
    )
    with patch("botocore.auth.get_current_datetime", return_value=signed_at):
        SigV4QueryAuth(Credentials("id", "secret", "a/b+c="), "kafka-cluster", "eu-west-1", 900).add_auth(
            request
        )
    expected = urlsplit(request.prepare().url)
    assert (sent.scheme, sent.netloc) == (expected.scheme, expected.netloc)
    assert parse_qs(sent.query) == {**parse_qs(expected.query), "User-Agent": ["calve"]}

    calve.environment["AWS_ACCESS_KEY_ID"] = ""
    assert "no AWS credentials" in calve.call("check", expect=1).stderr
