"""Hosts in network namespaces, and a Slurm cluster on them. Both need root.

The hosts n1, n2, ... share the file system, as a cluster's nodes share a home folder. Each has its own name and
`local` folder, and reaches the others through eth0 and a bridge. Nothing leads out of their network.

They share memory too, though libdpm takes them for separate hosts and uses TCP between them. That is for MPICH 4.0's
own traffic: over UCX's TCP transport its MPI_Finalize often hangs, with or without libdpm.
"""
import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_until

# What ssh does for a launcher: runs a shell command on that host, in a fresh environment.
REMOTE_SHELL = """#!/bin/sh
while case $1 in -*) true ;; *) false ;; esac; do shift; done
pid=$(cat "{folder}/$1.pid" 2>/dev/null) || {{ echo "ssh: Could not resolve hostname $1" >&2; exit 255; }}
shift
exec nsenter --target "$pid" --net --uts --mount env -i {environment} sh -c "$*"
"""

SLURM_CONFIGURATION = """
ClusterName=test
SlurmctldHost=n1
SlurmUser=root
AuthInfo=socket={state}/munge
StateSaveLocation={state}
SlurmdSpoolDir={state}/%n
SlurmctldPidFile={state}/controller.pid
SlurmctldLogFile={state}/controller.log
SlurmdPidFile={state}/%n.pid
SlurmdLogFile={state}/%n.log
TmpFS={state}/%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=n[1-{count}] CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES
"""


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, timeout=30, **options)


class Hosts:
    """Sets up `count` hosts, and the site's environment for jobs on them."""

    def __init__(self, site, count=3):
        if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"]).returncode != 0:
            pytest.skip("making network namespaces needs root")
        self.site = site
        self.names = [f"n{number}" for number in range(1, count + 1)]
        self.folder, self.local = site.folder / "hosts", site.folder / "local"
        self.folder.mkdir()
        self.local.mkdir()
        self.holders = {}
        self.address = {name: f"10.77.0.{name[1:]}" for name in self.names}
        lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in self.address.items())]
        (self.folder / "hosts").write_text("\n".join(lines) + "\n")

        self._hold("switch", "ip link add bridge type bridge && ip link set bridge up")
        for name in self.names:
            self._add_host(name)
        self._set_environment()

    def _hold(self, name, script):
        """Namespaces last as long as a process is in them. This one ends when its input closes."""
        command = ["unshare", "--net", "--uts", "--mount", "sh", "-ec", f"{script}; echo; exec cat"]
        self.holders[name] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=self.folder)
        assert self.holders[name].stdout.readline() == b"\n", f"cannot set up {name}"
        (self.folder / f"{name}.pid").write_text(str(self.holders[name].pid))

    def _add_host(self, name):
        self._hold(name, f"hostname {name}; ip link set lo up; mount --bind hosts /etc/hosts; "
                         "mount -t tmpfs local ../local")
        self.ip("switch", f"link add {name} type veth peer name eth0 index 20 netns {self.holders[name].pid}",
                f"link set {name} master bridge up")
        self.ip(name, f"address add {self.address[name]}/24 dev eth0", "link set eth0 up")

    def _set_environment(self):
        environment = self.site.environment
        for variable, value in environment.items():
            if value == "lo":
                environment[variable] = "eth0"
        del environment["DPM_INTERFACE"]
        environment["HOME"] = str(self.folder)  # Open MPI 5's daemon crashes without one
        environment["PATH"] = f"{self.folder}:{environment['PATH']}"  # for launchers that the settings below miss
        kept = ("HOME", "PATH", "TMPDIR", "TEST_MARK", "ASAN_OPTIONS", "TSAN_OPTIONS", "UCX_MEM_EVENTS")
        login = " ".join(f"{name}='{environment[name]}'" for name in kept if name in environment)
        shell = self.folder / "ssh"
        shell.write_text(REMOTE_SHELL.format(folder=self.folder, environment=login))
        shell.chmod(0o755)
        environment.update(OMPI_MCA_plm_rsh_agent=str(shell), PRTE_MCA_plm_ssh_agent=str(shell),
                           PRTE_MCA_prte_if_include="eth0",
                           HYDRA_LAUNCHER="ssh", HYDRA_LAUNCHER_EXEC=str(shell), OMPI_MCA_pml="ob1")

    def on(self, name, command):
        """A command line that runs `command` on that host, in the site's folder."""
        return ["nsenter", "--target", self.holders[name].pid, "--net", "--uts", "--mount",
                "env", "--chdir", self.site.folder, *command]

    def ip(self, name, *commands):
        run(*self.on(name, ["ip", "-batch", "-"]), input="\n".join(commands).encode())

    def local_folder(self, name):
        """That host's own `local` folder, as the test reaches it."""
        return Path(f"/proc/{self.holders[name].pid}/root{self.local}")

    def start(self, name, program, *arguments, ranks=0, over=None, **options):
        """As Site.start, on that host. With `over`, mpiexec puts one rank on each of those hosts."""
        command = self.site.command(program, *arguments, ranks=len(over) if over else ranks)
        if over:
            command[1:1] = ["-host", ",".join(over)]
        return self.site.start_command(self.on(name, command), **options)

    def silence(self, name):
        """Drops every packet to and from that host. Its link stays up, so nobody is told."""
        self.ip("switch", f"link set {name} nomaster")

    def add_decoy_interface(self):
        """Gives every host the same further address, as a container bridge does, ahead of eth0 in their lists."""
        for name in self.names:
            self.ip(name, "link add decoy index 15 type veth peer name decoy-end index 90",
                    "address add 172.17.0.1/16 dev decoy", "link set decoy up", "link set decoy-end up")

    def close(self):
        """Ends every process in the namespaces, which only this object's users can have entered."""
        spaces = {os.readlink(f"/proc/{holder.pid}/ns/net") for holder in self.holders.values()}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/net") in spaces:
                    os.kill(int(entry.name), signal.SIGKILL)
        while self.holders:
            self.holders.popitem()[1].communicate()


class Slurm:
    """A real Slurm with a node on each of the hosts. Its daemons end with them."""

    def __init__(self, hosts, cpus=2):
        if missing := [tool for tool in ("munged", "slurmctld", "slurmd", "srun") if not shutil.which(tool)]:
            pytest.skip(f"Slurm is not installed: no {', '.join(missing)}")
        self.hosts, self.site = hosts, hosts.site
        self.mpi = "--mpi=pmix" if self.site.host == "openmpi" else "--mpi=pmi2"
        state = self.state = hosts.folder / "slurm"
        state.mkdir()
        (state / "key").write_bytes(os.urandom(128))
        (state / "key").chmod(0o600)
        configuration = state / "slurm.conf"
        configuration.write_text(SLURM_CONFIGURATION.format(state=state, count=len(hosts.names), cpus=cpus))
        self.site.environment["SLURM_CONF"] = str(configuration)
        for variable in ("HYDRA_LAUNCHER", "HYDRA_LAUNCHER_EXEC", "OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"):
            del self.site.environment[variable]

        self._run("n1", "munged", "--force", f"--key-file={state}/key", f"--socket={state}/munge",
                  *(f"--{kind}-file={state}/munge.{kind}" for kind in ("pid", "log", "seed")))
        self._run("n1", "slurmctld")
        assert wait_until(lambda: "Running as primary" in self._log("controller"), 20), self._log("controller")
        for name in hosts.names:
            (state / name).mkdir()
            self._run(name, "slurmd", "-N", name)
        assert wait_until(self.is_idle, 20), self._log("controller")

    def _log(self, name):
        path = self.state / f"{name}.log"
        return path.read_text() if path.exists() else ""

    def _run(self, name, *command):
        environment = {"PATH": os.environ["PATH"], "SLURM_CONF": self.site.environment["SLURM_CONF"]}
        return run(*self.hosts.on(name, command), env=environment, stdout=subprocess.PIPE, text=True).stdout

    def is_idle(self):
        return self._run("n1", "sinfo", "--noheader", "--format=%t").split() == ["idle"]

    def start(self, *command, **options):
        """Runs one of Slurm's commands on n1."""
        return self.site.start_command(self.hosts.on("n1", command), **options)

    def srun(self, flags, program, *arguments):
        """Starts a test program with libdpm preloaded, and the bootstrap protocol that its MPI needs."""
        return self.start("srun", self.mpi, *flags.split(), *self.site.command(program, *arguments, ranks=0))
