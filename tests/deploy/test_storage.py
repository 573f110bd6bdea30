"""Where the catalog and the spill land."""

import subprocess
from pathlib import Path

import pytest
from harness import Halod
from manifests import OVERLAYS, find, needs_kubectl, render

pytestmark = pytest.mark.release_only
# What each overlay's cluster gives a claim that names no class. Those of cpu and rdma must serve the shared volume.
DEFAULT_CLASSES = {"aks": "disk", "gke": "disk", "eks": None, "cpu": "network", "rdma": "network"}
ON_NFS = """#include <sys/vfs.h>
int statfs(const char *path, struct statfs *about) { *about = (struct statfs){.f_type = 0x6969}; return !path; }
"""


@needs_kubectl
@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_catalog_and_the_spill_each_get_a_disk_of_a_known_size(overlay: str) -> None:
    documents = render(overlay)
    server, workers = (find(documents, kind)["spec"] for kind in ("StatefulSet", "Deployment"))
    (catalog,) = server["volumeClaimTemplates"]
    (spill,) = (volume for volume in workers["template"]["spec"]["volumes"] if volume["name"] == "data")
    for claim in (catalog["spec"], spill["ephemeral"]["volumeClaimTemplate"]["spec"]):
        assert claim.get("storageClassName") == (None if DEFAULT_CLASSES[overlay] == "disk" else "halod-disk")
        assert claim["accessModes"] == ["ReadWriteOnce"] and claim["resources"]["requests"]["storage"]
    for workload in (server, workers):
        (container,) = workload["template"]["spec"]["containers"]
        assert container["resources"]["requests"]["ephemeral-storage"]
    if overlay == "eks":
        disks = find(documents, "StorageClass")
        assert (disks["metadata"]["name"], disks["provisioner"]) == ("halod-disk", "ebs.csi.aws.com")
        assert disks["volumeBindingMode"] == "WaitForFirstConsumer"


def test_a_catalog_on_a_network_file_system_draws_a_warning(tmp_path: Path, single: Halod) -> None:
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "nfs.so"], input=ON_NFS, text=True, check=True
    )
    with Halod(tmp_path, 0, env={"LD_PRELOAD": str(tmp_path / "nfs.so")}) as halod:
        assert "is on NFS, where the catalog can be corrupted" in halod.log.read_text()
    assert "--data-dir" not in single.log.read_text()
