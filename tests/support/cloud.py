"""Stands in, on loopback, for the metadata services of Google and AWS, and for a bucket that takes only their keys.

halod must never run with --vm-credentials unless it has `env`, which leads every service's address here."""

import contextlib
import json
import time
from collections.abc import Iterator
from typing import Any

from memory_bucket import MemoryBucket, Request, error
from namespaces import Host, ip

GOOGLE = "/computeMetadata/v1/instance/service-accounts/default/token"
ROLES = "/latest/meta-data/iam/security-credentials/"
AGENT = "/v1/credentials"
OTHER_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_PROFILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE "
    "AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE CLOUDSDK_AUTH_ACCESS_TOKEN "
    "CLOUDSDK_AUTH_ACCESS_TOKEN_FILE GOOGLE_OAUTH_ACCESS_TOKEN GOOGLE_APPLICATION_CREDENTIALS GS_ACCESS_KEY_ID "
    "GS_SECRET_ACCESS_KEY"
)


class Cloud(MemoryBucket):
    """`asked` has the paths of metadata requests, and `shown` the token of each request to the bucket, or None."""

    def __init__(self) -> None:
        super().__init__()
        self.asked, self.shown, self.granted = [], [], []
        self.lifetime, self.pod_token, self.broken, self.meddle = 3600, "pod.token", None, self.serve
        self.env = dict.fromkeys(OTHER_CREDENTIALS.split(), "") | {
            "GCE_METADATA_HOST": self.url.removeprefix("http://"),
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url + "/",
            "STORAGE_EMULATOR_HOST": self.url,
            "AWS_ENDPOINT_URL_S3": self.url,
            "HOME": "/nonexistent",
            "no_proxy": "*",
        }

    def grant(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self.lock:
            self.granted.append(token := f"secret-{len(self.granted)}")
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.lifetime))
        google = {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"}
        return google, {"AccessKeyId": "ASIAVM", "SecretAccessKey": "made up", "Token": token, "Expiration": expiry}

    def metadata(self, request: Request) -> str | None:
        """None for a request that the real service would refuse."""
        match request.command, request.path:
            case "GET", path if path == GOOGLE and request.headers["Metadata-Flavor"] == "Google":
                return json.dumps(self.grant()[0])
            case "GET", path if path == AGENT and request.headers["Authorization"] == self.pod_token:
                return json.dumps(self.grant()[1])
            case "PUT", "/latest/api/token" if request.headers["X-aws-ec2-metadata-token-ttl-seconds"]:
                return "session" if request.headers["Content-Length"] == "0" else None
            case "GET", path if request.headers["X-aws-ec2-metadata-token"] == "session":
                if path == ROLES + "a+role":
                    return json.dumps(self.grant()[1])
                return "a+role\n" if path == ROLES else None
        return None

    def serve(self, request: Request) -> bool:
        if request.path.startswith(("/computeMetadata/", "/latest/", AGENT)):
            self.asked.append(request.path)
            if self.broken:
                return request.answer(*self.broken)
            text = self.metadata(request)
            return request.answer(200, text.encode()) if text else request.answer(401)
        proof = request.headers.get("Authorization", "")
        signed = "Credential=ASIAVM/" in proof and request.headers["x-amz-security-token"]
        self.shown.append(token := signed or proof.removeprefix("Bearer ") or None)
        return token not in self.granted and request.answer(403, error("AccessDenied"))


@contextlib.contextmanager
def cloud_on(host: Host) -> Iterator[Cloud]:
    """A stand-in on the loopback of a host whose only route is to its fellows, so that no real service is in reach."""
    routes = ip("-n", host.namespace, "-4", "route").splitlines()
    assert [route.split()[0] for route in routes] == ["10.77.0.0/24"]
    with host:
        cloud = Cloud()
    with cloud:
        yield cloud
