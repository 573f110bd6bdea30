"""The sbatch script, under a real Slurm of two nodes. Each has two GPUs that are only names, so halod uses the CPU."""

import json
import shutil

import pytest
from harness import ENDLESS, ROOT, STATS, eventually
from machines import JOB, Machine, needs_root
from namespaces import Network, ip

pytestmark = [
    pytest.mark.release_only,
    needs_root,
    pytest.mark.skipif(not (shutil.which("slurmd") and shutil.which("slurmctld")), reason="needs Slurm"),
]

# Nothing but these machines can reach their network, so they need no authentication.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=node0
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MessageTimeout=60
GresTypes=gpu
StateSaveLocation=/var/lib/slurmctld
SlurmdSpoolDir=/var/lib/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
NodeName=node[0-1] CPUs=2 RealMemory=1000 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
"""
COUNTS_DEVICES = """#!/bin/bash
IFS=, read -ra devices <<<"$CUDA_VISIBLE_DEVICES"
[[ $1 != worker || " $* " == *" --workers=${#devices[@]} "* ]] || { echo "$* sees ${#devices[@]} GPUs"; exit 2; }
exec halod "$@"
"""
ARRAY_TASK = """
until [ "$SLURM_ARRAY_TASK_ID" = 0 ] || grep -qs "workers on 1 nodes" task-0.log; do sleep 0.05; done
exec bash halod.sbatch "task-$SLURM_ARRAY_TASK_ID.json"
"""


class Cluster:
    def __init__(self, network, home):
        self.nodes = [Machine(host, home) for host in network.hosts]
        self.work = home / "work"
        for node in self.nodes:
            node.mount(self.work, "/work")
            node.write("/etc/slurm/slurm.conf", CONFIGURATION)
            node.write("/etc/slurm/gres.conf", "Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
            # Nothing here uses control groups, but slurmd looks for their mount unless it is told a version.
            node.write("/etc/slurm/cgroup.conf", "CgroupPlugin=cgroup/v1\n")
            node.path("/var/lib/slurmd").mkdir()
        self.work.chmod(0o777)
        shutil.copy(ROOT / "deploy/slurm/halod.sbatch", self.work)
        controller = self.nodes[0].start("slurmctld", "-D")
        self.nodes[0].until(controller, lambda: "Running as primary" in self.nodes[0].log.read_text())
        for node, daemon in [(node, node.start("slurmd", "-D")) for node in self.nodes]:
            node.until(daemon, lambda: self.run("sinfo", "-h", "-o", "%t %D").split() == ["idle", "2"])
        self.daemons = self.processes()

    def run(self, *words, **env):
        return self.nodes[0].run("env", "--chdir=/work", *words, user="halod", env=env, check=True).stdout

    def processes(self):
        return {int(pid) for node in self.nodes for pid in ip("netns", "pids", node.host.namespace).split()}

    def submit(self, *requests, gpus="--gpus-per-node=2", **env):
        names = [f"job {number}.json" for number in range(len(requests))]
        for name, request in zip(names, requests, strict=True):
            (self.work / name).write_text(json.dumps(request))
        flags = ["--parsable", "--nodes=2", gpus]
        return self.run("sbatch", *flags, "halod.sbatch", *names, HALOD_BACKEND="cpu", **env).strip()

    def log(self, job):
        log = self.work / f"halod-{job}.log"
        return log.read_text() if log.exists() else ""

    def end(self, job):
        """The job's last state, once it is known to have left nothing behind."""
        eventually(lambda: not self.run("squeue", "-h", "-j", job) and self.processes() <= self.daemons)
        left = [*self.work.glob(".halod-*"), *(path for node in self.nodes for path in node.path("/tmp").iterdir())]
        assert not left, self.log(job)
        return self.run("squeue", "-h", "-j", job, "-t", "all", "-o", "%T").strip()


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with Network(["node0", "node1"]) as network:
        yield Cluster(network, tmp_path_factory.mktemp("slurm"))


def test_jobs_run_in_order_on_every_gpu_of_every_node(slurm, single):
    make = {"output": "x", "steps": [*JOB["steps"][:-1], {"op": "export", "uri": "x.npy"}]}
    job = slurm.submit(make, {"input": "x", "steps": JOB["steps"][-1:]})
    assert slurm.end(job) == "COMPLETED", slurm.log(job)
    outcome = json.loads((slurm.work / f"halod-{job}-2.json").read_text())
    assert outcome["result"]["checksum"] == single.checksum(*JOB["steps"][:-1])
    assert "4 workers on 2 nodes" in slurm.log(job) and (slurm.work / "x.npy").exists()
    assert len(outcome["metrics"]["workers"]) == 4


@pytest.mark.parametrize("gpus, count", [("--gpus-per-node=1", 2), ("--gres=gpu:1", 2), ("--gpus=3", 3)])
def test_asking_for_fewer_gpus_than_a_node_has_starts_that_many_workers(slurm, gpus, count):
    """A real worker refuses to start if it sees fewer devices than it was asked for."""
    (slurm.work / "counting").write_text(COUNTS_DEVICES)
    (slurm.work / "counting").chmod(0o755)
    job = slurm.submit(JOB, gpus=gpus, HALOD="/work/counting")
    assert slurm.end(job) == "COMPLETED" and f"{count} workers on 2 nodes" in slurm.log(job), slurm.log(job)


def test_the_end_of_one_task_of_an_array_leaves_the_others_alone(slurm):
    """The last task has the array's own number. It starts halod once the first is at work."""
    (slurm.work / "task-0.json").write_text(json.dumps({"steps": [*ENDLESS, STATS]}))
    (slurm.work / "task-1.json").write_text(json.dumps(JOB))
    flags = ["--parsable", "--array=0-1", "--nodes=1", "--exclusive", "--mem=0", "--output=task-%a.log"]
    array = slurm.run("sbatch", *flags, "--wrap", ARRAY_TASK, HALOD_BACKEND="cpu", HALOD_THREADS=1).strip()
    try:
        eventually(lambda: slurm.run("squeue", "-h", "-j", f"{array}_1", "-t", "all", "-o", "%T") == "COMPLETED\n")
        assert (slurm.work / f"halod-{array}-1.json").exists()
        assert "draining" in (slurm.work / "task-1.log").read_text()
        assert "draining" not in (slurm.work / "task-0.log").read_text()
    finally:
        slurm.run("scancel", array)
    assert slurm.end(f"{array}_0") == "CANCELLED"


def test_a_refused_job_fails_the_allocation(slurm):
    job = slurm.submit({"steps": [{"op": "smoothen"}]}, JOB)
    assert slurm.end(job) == "FAILED" and "smoothen" in slurm.log(job)
    assert not (slurm.work / f"halod-{job}-2.json").exists()


def test_workers_that_cannot_start_fail_it_at_once(slurm):
    job = slurm.submit(JOB, HALOD_INTERFACE="nonesuch")
    assert slurm.end(job) == "FAILED" and "nonesuch" in slurm.log(job)


def test_a_cancelled_allocation_leaves_nothing_behind(slurm):
    job = slurm.submit({"steps": [*ENDLESS, STATS]})
    eventually(lambda: "4 workers" in slurm.log(job))
    slurm.run("scancel", job)
    assert slurm.end(job) == "CANCELLED"
