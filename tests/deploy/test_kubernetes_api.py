"""A real kube-apiserver judges every overlay."""

import contextlib
import copy
import shutil
import socket
import subprocess

import pytest
import yaml
from harness import ROOT, eventually
from manifests import OVERLAYS, find, needs_kubectl, render

pytestmark = [
    pytest.mark.release_only,
    needs_kubectl,
    pytest.mark.skipif(
        not (shutil.which("kube-apiserver") and shutil.which("etcd")), reason="needs Kubernetes's server"
    ),
]


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(log, program, flags):
    with log.open("ab") as stream:
        words = [program, *(f"--{name}={value}" for name, value in flags.items())]
        process = subprocess.Popen(words, stdout=stream, stderr=stream)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    home = tmp_path_factory.mktemp("kubernetes")
    clients, peers, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    subprocess.run(["openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", home / "key"], check=True)
    (home / "tokens").write_text("sesame,tester,1,system:masters\n")
    etcd = {
        "data-dir": home / "etcd",
        "unsafe-no-fsync": "true",
        "listen-client-urls": f"http://{clients}",
        "advertise-client-urls": f"http://{clients}",
        "listen-peer-urls": f"http://{peers}",
    }
    server = {
        "etcd-servers": f"http://{clients}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": api.split(":")[1],
        "cert-dir": home,
        "token-auth-file": home / "tokens",
        "service-account-issuer": f"https://{api}",
        "service-account-key-file": home / "key",
        "service-account-signing-key-file": home / "key",
        "service-cluster-ip-range": "10.96.0.0/24",
        # The first refuses loopback, and the second needs a controller.
        "endpoint-reconciler-type": "none",
        "disable-admission-plugins": "ServiceAccount",
    }
    access = [f"--server=https://{api}", "--token=sesame", f"--certificate-authority={home}/apiserver.crt"]

    def run(*words, documents=()):
        words = ["kubectl", "--kubeconfig=/dev/null", f"--cache-dir={home}", "--warnings-as-errors", *access, *words]
        return subprocess.run(words, input=yaml.safe_dump_all(documents), capture_output=True, text=True, timeout=120)

    log = home / "log"
    with running(log, "etcd", etcd) as store, running(log, "kube-apiserver", server) as front:

        def ready():
            assert store.poll() is None and front.poll() is None, log.read_text()[-4000:]
            return run("get", "--raw", "/readyz").returncode == 0

        eventually(ready)
        yield run


def apply(kubectl, documents, namespace):
    """Each test has a namespace of its own, since without controllers none can be deleted."""
    for document in documents:
        if document["kind"] == "Namespace":
            document["metadata"]["name"] = namespace
        elif "namespace" in document["metadata"]:
            document["metadata"]["namespace"] = namespace
    return kubectl("apply", "--validate=strict", "-f", "-", documents=documents)


def pod_of(workload):
    template = workload["spec"]["template"]
    claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    spec = template["spec"] | {"volumes": template["spec"]["volumes"] + volumes}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": workload["metadata"] | template["metadata"], "spec": spec}


def with_pods(documents):
    """A workload only draws a warning; it is its pods that are refused."""
    return documents + [pod_of(find(documents, kind)) for kind in ("StatefulSet", "Deployment")]


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_the_overlay_is_accepted_with_its_pods(kubectl, overlay):
    documents = render(overlay)
    level = find(documents, "Namespace")["metadata"]["labels"]["pod-security.kubernetes.io/enforce"]
    assert level == ("privileged" if overlay == "rdma" else "restricted")
    applied = apply(kubectl, with_pods(documents), overlay)
    assert applied.returncode == 0, applied.stderr


def test_rdma_breaks_no_rule_of_restricted_but_for_the_nodes_network(kubectl):
    documents = render("rdma")
    find(documents, "Namespace")["metadata"] = find(render("cpu"), "Namespace")["metadata"]
    assert '"halod-worker" is forbidden' in apply(kubectl, with_pods(documents), "rdma-restricted").stderr
    find(documents, "Deployment")["spec"]["template"]["spec"]["hostNetwork"] = False
    assert apply(kubectl, with_pods(documents), "rdma-without-host").returncode == 0


def render_manuals_overlay(folder, blocks):
    """The first block of YAML is an overlay on gke, and the others add to its patches."""
    mine = shutil.copytree(ROOT / "deploy/k8s", folder / "k8s") / "mine"
    mine.mkdir(exist_ok=True)
    texts = [text.split("```")[0] for text in (ROOT / "docs/deployment.md").read_text().split("```yaml")[1:]]
    (mine / "kustomization.yaml").write_text("".join(texts[:blocks]))
    return render(mine)


def test_the_manuals_own_overlay_is_accepted(kubectl, tmp_path):
    documents = render_manuals_overlay(tmp_path, 1)
    (container,) = find(documents, "Deployment")["spec"]["template"]["spec"]["containers"]
    assert (container["image"], container["resources"]["limits"]["nvidia.com/gpu"]) == ("REGISTRY/halod:1", 8)
    assert apply(kubectl, documents, "mine").returncode == 0


def test_the_manuals_patch_keeps_a_share_of_another_class(kubectl, tmp_path):
    claim = find(render("gke"), "PersistentVolumeClaim")
    existing = claim | {"spec": claim["spec"] | {"storageClassName": "standard-rwx", "accessModes": ["ReadWriteMany"]}}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {}}
    assert apply(kubectl, [namespace, existing], "old-share").returncode == 0
    assert "spec is immutable" in apply(kubectl, [claim], "old-share").stderr
    kept = find(render_manuals_overlay(tmp_path, 2), "PersistentVolumeClaim")
    assert "unchanged" in apply(kubectl, [kept], "old-share").stdout


def test_workloads_without_disks_of_their_own_are_upgraded_once_the_statefulset_is_deleted(kubectl):
    new = [find(render("cpu"), kind) for kind in ("Namespace", "StatefulSet", "Deployment")]
    old = copy.deepcopy(new)
    del old[1]["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"]
    (spill,) = (volume for volume in old[2]["spec"]["template"]["spec"]["volumes"] if volume.pop("ephemeral", None))
    spill["emptyDir"] = {}
    assert apply(kubectl, old, "old-disks").returncode == 0
    assert "updates to statefulset spec" in apply(kubectl, new, "old-disks").stderr
    assert kubectl("-n", "old-disks", "delete", "statefulset", "halod-server").returncode == 0
    applied = apply(kubectl, new, "old-disks")
    assert applied.returncode == 0, applied.stderr


def test_a_misspelt_field_would_be_refused(kubectl):
    documents = render("cpu")
    find(documents, "Deployment")["spec"]["replica"] = 2
    assert 'unknown field "spec.replica"' in apply(kubectl, documents, "misspelt").stderr


def test_the_token_survives_the_next_apply(kubectl):
    assert apply(kubectl, render("cpu"), "again").returncode == 0
    patch = [{"stringData": {"token": "abc"}}]
    assert (
        kubectl(
            "-n", "again", "patch", "secret", "halod-token", "--patch-file", "/dev/stdin", documents=patch
        ).returncode
        == 0
    )
    assert apply(kubectl, render("cpu"), "again").returncode == 0
    assert kubectl("-n", "again", "get", "secret", "halod-token", "-o", "jsonpath={.data.token}").stdout == "YWJj"
