"""Runs the rendered pods as a kubelet would: their commands, variables, user, mounts, read-only root and probes."""

import contextlib
import hashlib
import os
import re
import subprocess

import numpy as np
import pytest
from cloud import cloud_on
from harness import PROGRAM, ROOT, STATS, as_npy
from machines import JOB, Machine, needs_root
from manifests import OVERLAYS, find, needs_kubectl, render
from namespaces import Network
from simulated import LIBRARIES, needs_simulator

pytestmark = [pytest.mark.release_only, needs_kubectl]
TOKEN = "sesame"


def takes_fs_group(documents):
    """Whether the shared volume becomes the pods' group's. For Filestore, this is the kubelet's default rule."""
    claim = find(documents, "PersistentVolumeClaim")["spec"]
    if "storageClassName" not in claim:
        return True
    classes = {d["metadata"]["name"]: d["parameters"] for d in documents if d["kind"] == "StorageClass"}
    typed = "csi.storage.k8s.io/fstype" in classes.get(claim["storageClassName"], {})
    return typed and "ReadWriteOnce" in claim["accessModes"] and claim["accessModes"][0] == "ReadWriteMany"


class Pod(Machine):
    def __init__(self, host, home, documents, kind, stack):
        super().__init__(host, home, read_only=True)
        self.spec = find(documents, kind)["spec"]["template"]["spec"]
        (self.container,) = self.spec["containers"]
        assert self.container["securityContext"]["readOnlyRootFilesystem"]
        self.user = self.spec["securityContext"]["runAsUser"]
        self.env = {variable["name"]: variable["value"] for variable in self.container["env"]}
        self.cloud = stack.enter_context(cloud_on(host))
        self.cloud.objects["x.npy"] = as_npy(np.ones((40, 40)))
        self.env |= self.cloud.env | {"HALOD_ALLOW_BUCKET": "gs://data"}
        self.ports = {port["name"]: port["containerPort"] for port in self.container.get("ports", [])}
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            volume = volumes.get(mount["name"], {})
            name = volume.get("persistentVolumeClaim", {}).get("claimName", f"{host.name}-{mount['name']}")
            source = home / name / mount.get("subPath", "")
            self.mount(source, mount["mountPath"], mount.get("readOnly", False))
            for item in volume.get("secret", {}).get("items", []):
                self.write(f"{mount['mountPath']}/{item['path']}", TOKEN, volume["secret"]["defaultMode"])
            if "persistentVolumeClaim" in volume and not takes_fs_group(documents):
                continue
            for path in (source, *(source.iterdir() if "secret" in volume else ())):
                os.chown(path, 0, self.spec["securityContext"]["fsGroup"])
            source.chmod(0o2775)
        self.gpus = self.container["resources"]["limits"].get("nvidia.com/gpu", 0)
        if self.gpus:
            self.mount(LIBRARIES, "/usr/local/nvidia/lib64", read_only=True)
            # The stand-in for NVRTC works in the build's folder.
            self.mount(LIBRARIES, str(LIBRARIES), read_only=True)
            self.mount(home / "compiled", f"{LIBRARIES}/compiled")
            (home / "compiled").chmod(0o777)
            self.env |= {"LD_LIBRARY_PATH": "/usr/local/nvidia/lib64", "HALOD_SIMULATED_DEVICES": self.gpus}
            # The stand-in for NCCL does not cross hosts.
            self.env["HALOD_TRANSPORT"] = "ucx"

    def launch(self):
        self.process = self.start(*self.container["command"], user=self.user, env=self.env)

    def passes(self, kind):
        probe = self.container[f"{kind}Probe"]
        if "exec" in probe:
            return self.run(*probe["exec"]["command"], user=self.user, env=self.env).returncode == 0
        answer = self.call("GET", self.ports[probe["httpGet"]["port"]], probe["httpGet"]["path"])
        return answer is not None and answer.ok

    def await_probe(self, kind, passing=True):
        self.until(self.process, lambda: self.passes(kind) == passing)

    def delete(self):
        self.process.terminate()
        assert self.process.wait(self.spec["terminationGracePeriodSeconds"]) == 0, self.log.read_text()


@needs_root
@pytest.mark.parametrize("overlay", ["cpu", pytest.param("gke", marks=needs_simulator)])
def test_the_pods_serve_drain_and_restart(tmp_path, single, overlay):
    documents = render(overlay)
    service, want = find(documents, "Service"), single.checksum(*JOB["steps"][:-1])
    aliases = {"server": service["metadata"]["name"]}
    with contextlib.ExitStack() as stack, Network(["server", "first", "second"], aliases) as network:
        server = Pod(network.hosts[0], tmp_path, documents, "StatefulSet", stack)
        first, second = (Pod(host, tmp_path, documents, "Deployment", stack) for host in network.hosts[1:])
        assert {port["port"] for port in service["spec"]["ports"]} == set(server.ports.values())
        port = server.ports["http"]

        def stored_checksum():
            return server.run_job(port, TOKEN, {"input": "x", "steps": JOB["steps"][-1:]})["result"]["checksum"]

        server.launch()
        server.await_probe("startup")
        assert server.passes("liveness") and not server.passes("readiness") and not first.passes("readiness")
        assert server.call("GET", port, "/v1/cluster").status_code == 401

        # A job that waits for workers is what the autoscaler sees.
        server.call("POST", port, "/v1/jobs", TOKEN, json=JOB).raise_for_status()
        metric = find(documents, "HorizontalPodAutoscaler")["spec"]["metrics"][0]["external"]["metric"]
        ((label, value),) = metric["selector"]["matchLabels"].items()
        assert f'{metric["name"]}{{{label}="{value}"}} 1\n' in server.call("GET", port, "/metrics", TOKEN).text

        for pod in (first, second):
            pod.launch()
        for pod in (first, second, server):
            pod.await_probe("readiness")
        count = {"count": 2 * max(first.gpus, 1), "timeout": "90s"}
        server.call("POST", port, "/v1/cluster:waitForWorkers", TOKEN, json=count).raise_for_status()
        workers = server.call("GET", port, "/v1/cluster", TOKEN).json()["workers"]
        assert {(w["host"], w["backend"]) for w in workers} == {
            (h, first.env["HALOD_BACKEND"]) for h in ("first", "second")
        }
        server.run_job(port, TOKEN, {"output": "x", "steps": [*JOB["steps"][:-1], {"op": "export", "uri": "x.npy"}]})
        assert server.path("/mnt/files/x.npy").stat().st_size > 300 * 200 * 8
        if overlay == "gke":
            server.run_job(port, TOKEN, {"steps": [{"op": "import", "uri": "gs://data/x.npy"}, STATS]})
        assert [bool(pod.cloud.asked) for pod in (server, first, second)] == [overlay == "gke"] * 3

        second.delete()
        assert stored_checksum() == want

        server.delete()
        first.await_probe("readiness", passing=False)
        server.launch()
        server.await_probe("readiness")
        assert stored_checksum() == want


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_each_variable_is_a_setting_of_its_command_and_a_drain_fits_its_time(overlay):
    documents = render(overlay)
    for kind in ("StatefulSet", "Deployment"):
        spec = find(documents, kind)["spec"]["template"]["spec"]
        (container,) = spec["containers"]
        usage = subprocess.check_output([PROGRAM, container["command"][1], "--help"], text=True)
        flags = re.findall(r"^  --(?:\[no-\])?([a-z-]+)", usage, re.MULTILINE)
        env = {variable["name"]: variable["value"] for variable in container["env"]}
        assert set(env) <= {"HALOD_" + flag.upper().replace("-", "_") for flag in flags}
        assert env.get("HALOD_VM_CREDENTIALS") == {"gke": "google", "eks": "aws"}.get(overlay)
        assert int(env["HALOD_STOP_GRACE"].removesuffix("s")) < spec["terminationGracePeriodSeconds"]


def test_the_image_gets_the_packages_that_halod_loads():
    packages = subprocess.check_output([ROOT / "deploy/k8s/runtime-packages.sh", PROGRAM], text=True).split()
    assert {"libc6", "libjansson4", "libsqlite3-0"} <= set(packages)
    assert any(package.startswith("libgdal") for package in packages)
    assert not [package for package in packages if package.endswith("-dev")]


def test_the_image_checks_what_it_downloads_before_it_unpacks_it(tmp_path):
    dockerfile = (ROOT / "deploy/k8s/Dockerfile").read_text().replace("\\\n", "").replace("/tmp/", f"{tmp_path}/")
    arguments = dict(re.findall(r"^ARG (\w+)=(.*)", dockerfile, re.MULTILINE))
    (download,) = re.findall(r"^RUN (curl .*?) && \./contrib", re.sub(" +", " ", dockerfile), re.MULTILINE)
    script = f'curl() {{ printf other >"$3"; }}; tar() {{ echo unpacked; }}; {download}'
    for digest, unpacked in ((arguments["UCX_SHA256"], False), (hashlib.sha256(b"other").hexdigest(), True)):
        env = {"PATH": os.defpath, **arguments, "UCX_SHA256": digest}
        ran = subprocess.run(["sh", "-c", script], env=env, capture_output=True, text=True)
        assert ("unpacked" in ran.stdout, ran.returncode == 0) == (unpacked, unpacked)
