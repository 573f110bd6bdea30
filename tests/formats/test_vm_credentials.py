"""Buckets with the credentials of a cloud's machines and pods, all from a stand-in on loopback."""

from collections.abc import Iterator
from pathlib import Path
from subprocess import CompletedProcess

import numpy as np
import pytest
from cloud import AGENT, GOOGLE, ROLES, Cloud
from harness import as_npy, command
from naive import assert_same, sample

CELLS = sample((6, 5))
PATHS = {"gce": {GOOGLE}, "ec2": {"/latest/api/token", ROLES, ROLES + "a+role"}, "eks": {AGENT}}


@pytest.fixture
def cloud() -> Iterator[Cloud]:
    with Cloud() as stand_in:
        stand_in.objects["in.npy"] = as_npy(CELLS)
        yield stand_in


def copy(
    cloud: Cloud, tmp_path: Path, platform: str, setting: str | None = None, **changes: str
) -> CompletedProcess[str]:
    """The setting names the platform's cloud unless it is given. An empty one is left at its default."""
    scheme, name = ("gs", "google") if platform == "gce" else ("s3", "aws")
    (tmp_path / "token").write_text(cloud.pod_token + "\n")
    pod = {
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": cloud.url + AGENT,
        "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": str(tmp_path / "token"),
    }
    flags = ["--size=1", "--workers=1", "--log-level=debug"]
    flags += [] if setting == "" else [f"--vm-credentials={setting or name}"]
    env = cloud.env | (pod if platform == "eks" else {}) | changes
    ran = command("smooth", f"{scheme}://data/in.npy", f"{scheme}://data/out.npy", *flags, env=env)
    assert "secret-" not in ran.stdout + ran.stderr and cloud.pod_token not in ran.stderr
    return ran


@pytest.mark.parametrize("platform", PATHS)
def test_the_server_and_its_worker_each_ask_once_and_never_through_a_proxy(
    cloud: Cloud, tmp_path: Path, platform: str
) -> None:
    """The stand-in is the proxy too, and knows no metadata path that comes as a whole URL."""
    ran = copy(cloud, tmp_path, platform, http_proxy=cloud.url, no_proxy="", NO_PROXY="")
    assert ran.returncode == 0, ran.stderr
    assert_same(cloud.cells("out.npy"), CELLS)
    assert set(cloud.asked) == PATHS[platform] and set(cloud.shown) == set(cloud.granted) == {"secret-0", "secret-1"}


@pytest.mark.parametrize("platform", PATHS)
def test_keys_that_have_run_out_are_renewed(cloud: Cloud, tmp_path: Path, platform: str) -> None:
    cloud.lifetime = 0
    assert copy(cloud, tmp_path, platform).returncode == 0
    assert len(set(cloud.shown)) == len(cloud.shown) > 2


@pytest.mark.parametrize(
    "platform, setting", [("gce", ""), ("ec2", ""), ("eks", ""), ("gce", "aws"), ("eks", "google")]
)
def test_no_service_is_asked_unless_the_setting_names_its_cloud(
    cloud: Cloud, tmp_path: Path, platform: str, setting: str
) -> None:
    assert "AccessDenied" in copy(cloud, tmp_path, platform, setting).stderr
    assert (cloud.asked, set(cloud.shown)) == ([], {None})


def test_credentials_that_are_given_come_first(cloud: Cloud, tmp_path: Path) -> None:
    cloud.granted.append("mine")
    assert copy(cloud, tmp_path, "gce", GOOGLE_OAUTH_ACCESS_TOKEN="mine").returncode == 0
    assert np.array_equal(cloud.cells("out.npy"), CELLS) and not cloud.asked


@pytest.mark.parametrize(
    "platform, answer, told",
    [
        ("gce", (404, b"secret-in-a-refusal"), "answers 404; give this machine or pod a service account"),
        ("gce", (200, b"<html>"), "has no credentials"),
        ("ec2", (500, b""), "check that this host can reach it"),
        ("eks", (200, b'{"AccessKeyId": "ASIAVM", "Token": "secret-0"}'), "has no credentials"),
    ],
)
def test_a_service_without_credentials_is_an_error_and_the_bucket_is_not_asked(
    cloud: Cloud, tmp_path: Path, platform: str, answer: tuple[int, bytes], told: str
) -> None:
    cloud.broken = answer
    last_line = copy(cloud, tmp_path, platform, AWS_MAX_ATTEMPTS="2").stderr.splitlines()[-1]
    assert told in last_line and "--vm-credentials" in last_line and not cloud.shown
