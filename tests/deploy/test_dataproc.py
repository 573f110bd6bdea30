"""The initialisation action, on machines where Google's programs, apt and systemd are mocks."""

import configparser
import contextlib

import numpy as np
import pytest
from cloud import cloud_on
from harness import ROOT, STATS, as_npy
from machines import JOB, Machine, needs_root
from namespaces import Network

pytestmark = [pytest.mark.release_only, needs_root]
RECORD = '#!/bin/sh\necho "${0##*/} $*" >>/run/calls\n'
GCLOUD = """case "$1 $2" in
"storage cp") cp "$(echo "$3" | sed 's|^gs://|/cloud/|')" "$(echo "$4" | sed 's|^gs://|/cloud/|')" ;;
"secrets describe") test -e "/cloud/$3" ;;
"secrets create") cat >"/cloud/$3" ;;
"secrets versions") cat "/cloud/${5#--secret=}" ;;
esac
"""
# Installing the package runs its own script, which adds the user if there is none.
APT_GET = 'case "$*" in *halod.deb*) sh /packaging/control/postinst configure ;; esac\n'
# Each line of /gpus is a GPU's index, MIG mode, and mode after a restart. A GPU in /busy keeps its mode until then.
NVIDIA_SMI = """case "$*" in
-L) cat /listed ;;
--query-gpu=index,*) cat /gpus ;;
--query-gpu=mig.mode.current*) cut -d, -f2 /gpus ;;
"-i "*" -mig 0") grep -qsx "$2" /busy || sed -i "s/^$2,.*/$2, Disabled, Disabled/" /gpus ;;
*) exit 2 ;;
esac
"""


def node(host, home, metadata):
    machine = Machine(host, home)
    machine.mount(home / "cloud", "/cloud")
    (home / "cloud/bucket/setup").mkdir(parents=True, exist_ok=True)
    machine.mount(ROOT / "deploy/dataproc", "/source", read_only=True)
    machine.write("/etc/fstab", "")
    machine.mount(ROOT / "deploy/debian", "/packaging", read_only=True)
    # The master has more services, and so its first free system user is another.
    services = "hive:x:999:999::/:/bin/false\n" if metadata.get("dataproc-role") == "Master" else ""
    machine.write("/etc/passwd", "root:x:0:0::/root:/bin/sh\n" + services)
    machine.write("/etc/group", "root:x:0:\n")
    for program in ("systemctl", "mount", "sleep"):
        machine.write(f"/usr/local/bin/{program}", RECORD, 0o755)
    machine.write("/usr/local/bin/apt-get", RECORD + APT_GET, 0o755)
    machine.write("/usr/local/bin/nvidia-smi", "#!/bin/sh\n" + NVIDIA_SMI, 0o755)
    machine.write("/usr/local/bin/gcloud", RECORD + GCLOUD, 0o755)
    machine.write("/usr/share/google/get_metadata_value", '#!/bin/sh\nexec cat "/metadata/$1"\n', 0o755)
    for key, value in metadata.items():
        machine.write(f"/metadata/attributes/{key}", value)
    return machine


def calls(machine):
    return machine.path("/run/calls").read_text().splitlines()


def create_cluster(host, home, **env):
    """Runs create-cluster.sh, and gives the metadata that the cluster's nodes would have."""
    laptop = node(host, home, {})
    laptop.write("/halod.deb", "a package")
    ran = laptop.run("/source/create-cluster.sh", "c", "europe-west4", "gs://bucket/", "/halod.deb", "--async", env=env)
    assert ran.returncode == 0, ran.stderr
    words = calls(laptop)[-1].split()
    assert words[:5] == ["gcloud", "dataproc", "clusters", "create", "c"] and words[-1] == "--async"
    flags = dict(word.split("=", 1) for word in words if "=" in word)
    assert flags["--initialization-actions"].endswith("/install_gpu_driver.sh,gs://bucket/setup/init.sh")
    googles = {
        "dataproc-master": "c-m",
        "dataproc-cluster-uuid": "1234",
        "dataproc-worker-count": flags["--num-workers"],
    }
    return googles | dict(pair.split("=") for pair in flags["--metadata"].split(","))


def initialise(machine):
    return machine.run("bash", "/cloud/bucket/setup/init.sh")


def start_unit(machine, stack):
    """Does what systemd would with the unit that the action has started, beside a stand-in for Google's services."""
    machine.cloud = stack.enter_context(cloud_on(machine.host))
    machine.cloud.objects["bucket/data/x.npy"] = as_npy(np.ones((40, 40)))
    (name,) = {
        call.split()[-1] for call in calls(machine) if call.startswith(("systemctl enable", "systemctl restart"))
    }
    unit = configparser.ConfigParser(interpolation=None, strict=False)
    unit.read(ROOT / f"deploy/debian/{name}.service")
    service = unit["Service"]
    lines = [
        *service["Environment"].split(),
        *machine.path(service["EnvironmentFile"].lstrip("-")).read_text().splitlines(),
    ]
    machine.run("install", "-d", "-o", service["User"], f"/var/lib/{service['StateDirectory']}", check=True)
    env = dict(line.split("=", 1) for line in lines) | {"HALOD_BACKEND": "cpu"} | machine.cloud.env
    return machine.start(*service["ExecStart"].split(), user=service["User"], env=env)


@pytest.mark.parametrize("nfs", ["", "10.0.0.2:/share"])
def test_the_master_serves_and_the_workers_join(tmp_path, single, nfs):
    with contextlib.ExitStack() as stack, Network(["laptop", "c-m", "c-w-0", "c-w-1"]) as network:
        metadata = create_cluster(network.hosts[0], tmp_path, NFS=nfs)
        token = (tmp_path / "cloud/halod-c").read_text().strip()
        roles = zip(network.hosts[1:], ["Master", "Worker", "Worker"], strict=True)
        master, *workers = (node(host, tmp_path, metadata | {"dataproc-role": role}) for host, role in roles)
        for machine in (*workers, master):
            if nfs:
                machine.mount(tmp_path / "share", "/srv/halod")
            for _ in range(2):
                ran = initialise(machine)
                assert ran.returncode == 0 and token not in ran.stdout + ran.stderr, ran.stderr
            assert machine.path("/etc/fstab").read_text().split()[::6] == ([nfs] if nfs else [])
            assert machine.path("/etc/halod/token").stat().st_mode & 0o777 == 0o640
            assert any(call.startswith("apt-get") and "halod.deb" in call for call in calls(machine))
            assert machine.run("id", "-u", "halod").stdout == "10001\n"
            process = start_unit(machine, stack)

        master.until(process, lambda: master.call("GET", 8787, "/healthz"))
        assert master.call("GET", 8787, "/v1/cluster").status_code == 401
        master.call(
            "POST", 8787, "/v1/cluster:waitForWorkers", token, json={"count": 2, "timeout": "90s"}
        ).raise_for_status()
        assert {w["host"] for w in master.call("GET", 8787, "/v1/cluster", token).json()["workers"]} == {
            "c-w-0",
            "c-w-1",
        }
        assert master.run_job(8787, token, JOB)["result"]["checksum"] == single.checksum(*JOB["steps"][:-1])
        imported = master.run_job(8787, token, {"steps": [{"op": "import", "uri": "gs://bucket/data/x.npy"}, STATS]})
        assert imported["result"]["sum"] == 1600 and all(machine.cloud.asked for machine in (master, *workers))
        if nfs:
            master.run_job(8787, token, {"steps": [JOB["steps"][0], {"op": "export", "uri": "x.npy"}]})
            assert (tmp_path / "share/files/x.npy").exists()


def test_a_single_node_cluster_runs_its_own_workers(tmp_path):
    with contextlib.ExitStack() as stack, Network(["laptop", "c-m"]) as network:
        metadata = create_cluster(network.hosts[0], tmp_path, NODES=0, USER_ID=4321)
        master = node(network.hosts[1], tmp_path, metadata | {"dataproc-role": "Master"})
        assert initialise(master).returncode == 0
        assert master.run("id", "-u", "halod").stdout == "4321\n"
        master.until(start_unit(master, stack), lambda: master.call("GET", 8787, "/readyz"))


def test_mig_without_slices_is_turned_off(tmp_path):
    gpus = "0, Enabled, Enabled\n1, Disabled, Enabled\n2, [N/A], [N/A]\n"
    with Network(["laptop", "c-w-0"]) as network:
        metadata = create_cluster(network.hosts[0], tmp_path) | {"dataproc-role": "Worker"}
        machine = node(network.hosts[1], tmp_path, metadata)

        def after(listed, busy=""):
            for path, text in {"/gpus": gpus, "/listed": listed, "/busy": busy}.items():
                machine.write(path, text)
            ran = initialise(machine)
            return ran.returncode, machine.path("/gpus").read_text(), ran.stderr

        whole = "GPU 0: NVIDIA H100 (UUID: GPU-1)\n"
        assert after(whole)[:2] == (0, "0, Disabled, Disabled\n1, Disabled, Disabled\n2, [N/A], [N/A]\n")
        assert after(whole + "  MIG 1g.10gb Device 0: (UUID: MIG-2)\n")[:2] == (0, gpus)
        status, _, told = after(whole, busy="0\n")
        assert status == 1 and "restart this node" in told


@pytest.mark.parametrize(
    "changes, status, message",
    [
        ({"halod-package": ""}, 1, "--metadata halod-package=gs://"),
        ({"halod-bucket": "gs://b\nHALOD_INSECURE=1"}, 1, "the metadata halod-bucket"),
        ({"halod-uid": "0"}, 1, "the metadata halod-uid"),
        ({"dataproc-role": "Master"}, 0, "standby master"),
    ],
)
def test_a_node_that_is_not_to_run_halod_is_left_alone(tmp_path, changes, status, message):
    with Network(["laptop", "other"]) as network:
        metadata = create_cluster(network.hosts[0], tmp_path) | {"dataproc-role": "Worker"}
        machine = node(network.hosts[1], tmp_path, metadata | changes)
        ran = initialise(machine)
    assert ran.returncode == status and message in ran.stdout + ran.stderr
    assert not machine.path("/run/calls").exists()
