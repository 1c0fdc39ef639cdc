"""Hosts in network namespaces, and real sshd, Slurm and Grid Engine daemons on them. All need root.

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

SSHD_CONFIGURATION = """
Port 22
Port 2222
HostKey {folder}/key
AuthorizedKeysFile {folder}/key.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
PermitUserRC no
LogLevel VERBOSE
SetEnv {environment}
"""

SSH_CONFIGURATION = """
BatchMode yes
IdentityFile {folder}/key
IdentitiesOnly yes
UserKnownHostsFile {folder}/known_hosts
# The default takes 0.1 s more.
KexAlgorithms curve25519-sha256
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
ProctrackType=proctrack/{tracking}
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=n[1-{count}] CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES
{more}
"""


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, timeout=30, **options)


def require(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"not installed: {', '.join(missing)}")


class Hosts:
    """Sets up `count` hosts, and the site's environment for jobs on them. A full run reaches them by real ssh."""

    def __init__(self, site, count=3, sshd=bool(os.environ.get("DPM_TEST_FULL"))):
        if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "true"]).returncode != 0:
            pytest.skip("making network namespaces needs root")
        if sshd:
            require("sshd", "ssh", "ssh-keygen")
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
        if sshd:
            self._start_sshd()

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
        self._login = " ".join(f"{name}='{environment[name]}'" for name in kept if name in environment)
        shell = self.folder / "ssh"
        shell.write_text(REMOTE_SHELL.format(folder=self.folder, environment=self._login))
        shell.chmod(0o755)
        environment.update(OMPI_MCA_plm_rsh_agent=str(shell), PRTE_MCA_plm_ssh_agent=str(shell),
                           PRTE_MCA_prte_if_include="eth0",
                           HYDRA_LAUNCHER="ssh", HYDRA_LAUNCHER_EXEC=str(shell), OMPI_MCA_pml="ob1")

    def _start_sshd(self):
        """It takes root and alice, at ports 22 and 2222."""
        folder = self.folder
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
        (folder / "known_hosts").write_text("* " + (folder / "key.pub").read_text())
        (folder / "sshd_config").write_text(SSHD_CONFIGURATION.format(folder=folder, environment=self._login))
        (folder / "ssh_config").write_text(SSH_CONFIGURATION.format(folder=folder))
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F "{folder}/ssh_config" "$@"\n')
        users = [f"{user}:*:0:0::{folder}:/bin/sh\n" for user in ("root", "alice")]
        (folder / "passwd").write_text("".join(users) + "sshd:*:65534:65534::/run/sshd:/bin/false\n")
        for name in self.names:
            script = (f"mount --bind hosts/passwd /etc/passwd; mount -t tmpfs run /run; mkdir /run/sshd; "
                      f"{shutil.which('sshd')} -f {folder}/sshd_config -E {folder}/{name}.log")
            run(*self.on(name, ["sh", "-ec", script]))
        assert wait_until(lambda: all("port 22." in self.sshd_log(name) for name in self.names), 20)

    def sshd_log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def forget_remote_shell(self):
        """Launchers then use the batch system's own way onto other hosts."""
        for variable in ("HYDRA_LAUNCHER", "HYDRA_LAUNCHER_EXEC", "OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent"):
            del self.site.environment[variable]
        (self.folder / "ssh").write_text("#!/bin/sh\necho ssh is not allowed here >&2; exit 255\n")

    def forbid_oversubscribing(self):
        """Takes back what the tests' environment tells Open MPI's launchers."""
        for variable in ("OMPI_MCA_rmaps_base_oversubscribe", "PRTE_MCA_rmaps_default_mapping_policy"):
            del self.site.environment[variable]

    def run_daemon(self, name, command, **variables):
        """Runs one of a batch system's own commands, outside the test's environment, and returns its output."""
        environment = {"PATH": os.environ["PATH"], **variables}
        return run(*self.on(name, command), env=environment, stdout=subprocess.PIPE, text=True).stdout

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
        """As Site.start, on that host. With `over`, the launcher puts one rank on each of those hosts."""
        command = self.site.command(program, *arguments, ranks=len(over) if over else ranks, over=over)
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

    def __init__(self, hosts, cpus=2, tracking="linuxproc", more="", files=None):
        """`more` is further lines of slurm.conf, and `files` are written beside that."""
        require("munged", "slurmctld", "slurmd", "srun")
        self.hosts, self.site = hosts, hosts.site
        self.mpi = "--mpi=pmix" if self.site.mpi_family == "openmpi" else "--mpi=pmi2"
        state = self.state = hosts.folder / "slurm"
        state.mkdir()
        (state / "key").write_bytes(os.urandom(128))
        (state / "key").chmod(0o600)
        configuration = state / "slurm.conf"
        configuration.write_text(SLURM_CONFIGURATION.format(state=state, count=len(hosts.names), cpus=cpus,
                                                            tracking=tracking, more=more))
        for name, text in (files or {}).items():
            (state / name).write_text(text)
        self.site.environment["SLURM_CONF"] = str(configuration)
        hosts.forget_remote_shell()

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
        return self.hosts.run_daemon(name, command, SLURM_CONF=self.site.environment["SLURM_CONF"])

    def is_idle(self):
        return self._run("n1", "sinfo", "--noheader", "--format=%t").split() == ["idle"]

    def start(self, *command, **options):
        """Runs one of Slurm's commands on n1."""
        return self.site.start_command(self.hosts.on("n1", command), **options)

    def srun(self, flags, program, *arguments):
        """Starts a test program with libdpm preloaded, and the bootstrap protocol that its MPI needs."""
        return self.start("srun", self.mpi, *flags.split(), *self.site.command(program, *arguments, ranks=0))


class GridEngine:
    """Debian's Grid Engine, with two slots on each host and the parallel environment "mpi"."""

    def __init__(self, hosts):
        require("sge_qmaster", "sge_execd", "qconf", "qsub")
        self.hosts, self.site = hosts, hosts.site
        root = self.root = hosts.folder / "gridengine"
        self.variables = {"SGE_ROOT": str(root), "SGE_CELL": "default"}
        self.site.environment.update(self.variables)
        hosts.forget_remote_shell()
        self._make_cell()
        self._run("n1", "sge_qmaster")
        assert wait_until(lambda: ":6444 " in self._run("n1", "ss", "-Hltn"), 20), "sge_qmaster does not listen"
        for name in hosts.names:
            self._run("n1", "qconf", "-ah", name)
        self._run("n1", "qconf", "-as", "n1")
        self._configure("-Msconf", self._run("n1", "qconf", "-ssconf"), schedule_interval="0:0:1", flush_submit_sec=1)
        self._configure("-Ap", self._template("-ap", "mpi"), slots=99, allocation_rule="$fill_up",
                        control_slaves="TRUE", job_is_first_task="FALSE")
        self._configure("-Aq", self._template("-aq", "all.q"), hostlist=" ".join(hosts.names), slots=2, pe_list="mpi",
                        load_thresholds="NONE", shell="/bin/sh", tmpdir=self.site.temporary)
        for name in hosts.names:
            self._run(name, "sge_execd")

    def _run(self, name, *command, **variables):
        return self.hosts.run_daemon(name, command, **self.variables, **variables)

    @staticmethod
    def _edited(text, **values):
        lines = [line.split(None, 1) for line in text.replace("\\\n", "").splitlines() if line[:1].isalpha()]
        return "".join(f"{key} {values.get(key, value)}\n" for key, value in lines)

    def _make_cell(self):
        shared, common = Path("/usr/share/gridengine"), self.root / "default/common"
        for folder in (common, self.root / "spool", self.root / "qmaster/job_scripts", self.root / "execd"):
            folder.mkdir(parents=True)
        for name in ("bin", "lib", "util", "utilbin"):
            (self.root / name).symlink_to(f"/var/lib/gridengine/{name}")
        (common / "act_qmaster").write_text("n1\n")
        (common / "bootstrap").write_text(self._edited(
            (shared / "default-bootstrap").read_text(), admin_user="none", spooling_params=self.root / "spool",
            qmaster_spool_dir=self.root / "qmaster"))
        (self.root / "global").write_text(self._edited(
            (shared / "default-configuration").read_text(), execd_spool_dir=self.root / "execd", mailer="/bin/true",
            min_uid=0, min_gid=0, login_shells="none", load_report_time="0:0:1"))
        self._run("n1", "/usr/lib/gridengine/spoolinit", "berkeleydb", "libspoolb", self.root / "spool", "init")
        for kind, source in (("configuration", self.root / "global"), ("complexes", shared / "util/resources/centry"),
                             ("usersets", shared / "util/resources/usersets"), ("managers", "root")):
            self._run("n1", "/usr/lib/gridengine/spooldefaults", kind, source)

    def _template(self, option, name):
        """What qconf would give its editor for a new object."""
        editor = self.root / "editor"
        editor.write_text(f'#!/bin/sh\ncp "$1" "{self.root}/template"; exit 1\n')
        editor.chmod(0o755)
        with contextlib.suppress(subprocess.CalledProcessError):
            self._run("n1", "qconf", option, name, EDITOR=str(editor))
        return (self.root / "template").read_text()

    def _configure(self, option, text, **values):
        (self.root / "object").write_text(self._edited(text, **values))
        self._run("n1", "qconf", option, self.root / "object")

    def submit(self, script, *arguments, **options):
        """Runs a job script to its end, and returns its output."""
        command = ["qsub", "-sync", "y", "-j", "y", "-o", "job.out", script, *arguments]
        self.site.start_command(self.hosts.on("n1", command), **options).succeed()
        return (self.site.folder / "job.out").read_text()


def install_card(hosts, name, driver):
    """Gives that host a /sys/class with its IP interfaces and the traces of one card."""
    card = "/sys/class/infiniband/card0"
    traces = "/sys/class/cxi/cxi0" if driver == "cxi" else (
        f"{card}/ports/1 {card}/device; echo 4: ACTIVE >{card}/ports/1/state; ln -s ../{driver} {card}/device/driver")
    script = f"cp -a /sys/class/net local; mount --rbind local /sys/class; mkdir -p {traces}"
    run(*hosts.on(name, ["sh", "-ec", script]))
