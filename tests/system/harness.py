"""Starts jobs for the system tests, each with a deadline, and finds the processes that they leave."""
import contextlib
import json
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
DEADLINE = float(os.environ.get("TEST_DEADLINE", 60))

# Ways in which users' scripts start the program that is their arguments.
WRAPPERS = {
    "background": '(sleep 0.5; exec "$@") &',
    "new_session": 'exec setsid --fork "$@"',
    "closes_descriptors": 'exec /usr/bin/python3 -c "import subprocess, sys; subprocess.run(sys.argv[1:])" "$@"',
    "shell": '"$@"; exit $?',
}


def loopback_environment():
    lines = (TESTS / "support/environment.txt").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if not line.startswith("#"))


def wait_until(condition, seconds=DEADLINE):
    """The condition's first true value, or its last false one at the deadline."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.01)
    return value


class Job:
    """A running command. Standard output and error go to one file."""

    def __init__(self, command, log, **options):
        self.log = log
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(log, "ab") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, start_new_session=True, **options)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def wait(self, seconds=DEADLINE):
        try:
            return self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"{self.process.args} hangs:\n{self.output}") from None

    def succeed(self, seconds=DEADLINE):
        """Its output, once it has exited with status 0 and no process of it has printed FAIL."""
        status = self.wait(seconds)
        assert status == 0 and "FAIL" not in self.output, f"exit status {status}:\n{self.output}"
        return self.output

    def await_output(self, text, seconds=DEADLINE):
        assert wait_until(lambda: text in self.output, seconds), f"no {text!r} in:\n{self.output}"


def local_and_remote(test=None, remote_marks=pytest.mark.full):
    """Runs a test with its children on their parent's host, and again with them on another."""
    places = ["local", pytest.param("remote", marks=remote_marks)]

    def decorate(function):
        placed = pytest.mark.parametrize("child_host", places, indirect=True)(function)
        return pytest.mark.usefixtures("child_host")(placed)
    return decorate(test) if test else decorate


class Site:
    """One build of libdpm and one working folder."""

    def __init__(self, build, folder, resilient=False):
        self.build, self.folder = build, folder
        # Jobs are then started by dpm run --resilient in place of mpiexec.
        self.resilient = resilient
        self.library, self.dpm = build / "lib/libdpm.so", build / "bin/dpm"
        facts = json.loads((build / "native_mpi.json").read_text())
        self.mpi_family, self.mpiexec, self.mpicc = facts["family"], facts["mpiexec"], facts["mpicc"]
        self.sanitize = facts["sanitize"]
        # Debian's mpi4py, HDF5 and packaging go only with Debian's MPIs.
        self.has_debians_mpi = self.mpicc == f"/usr/bin/mpicc.{self.mpi_family}"
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.jobs = []
        # Every command starts behind these words, which may lead it to another host.
        self.prefix = []
        # Every process that the test starts inherits the mark, which is how its descendants are known.
        self.mark = uuid.uuid4().hex
        self.environment = {**os.environ, **loopback_environment(), "TEST_MARK": self.mark,
                            "TMPDIR": str(self.temporary), "DPM_NAME_DIR": str(folder / "names")}

    def program(self, name):
        return self.build / "tests/system/programs" / name

    def wrapper(self, kind):
        path = self.folder / "wrapper"
        path.write_text(f"#!/bin/sh\n{WRAPPERS[kind]}\n")
        path.chmod(0o755)
        return path

    def start_command(self, command, env=None, **options):
        options.setdefault("cwd", self.folder)
        log = self.folder / f"job{len(self.jobs)}.log"
        # Launches of Open MPI that share one make and remove the same session folder, and now and then fail on that.
        temporary = self.temporary / log.stem
        temporary.mkdir()
        environment = {**self.environment, "TMPDIR": str(temporary), **(env or {})}
        self.jobs.append(Job([str(word) for word in [*self.prefix, *command]], log, env=environment, **options))
        return self.jobs[-1]

    def temporary_files(self):
        """The names of what the jobs have left in their TMPDIR."""
        return [path.name for path in self.temporary.glob("*/*")]

    def launcher(self, ranks, over=None):
        """The words that start so many ranks, on the hosts of `over` if that is given."""
        hosts = ["-host", ",".join(over)] if over else []
        if self.resilient:
            return [self.dpm, "run", "--resilient", *hosts, "-n", ranks]
        if self.mpi_family != "openmpi":
            return [self.mpiexec, *hosts, "-n", ranks]
        # Open MPI 5 maps by core, which puts all ranks on the first host when it may oversubscribe.
        mapping = ["--map-by", "slot"] if over else []
        # Without a choice of pml, Open MPI spends 0.2 s of each start on probing network fabrics.
        return [self.mpiexec, *hosts, *mapping, "-n", ranks, "--mca", "pml", "ob1"]

    def command(self, program, *arguments, ranks=1, over=None):
        """Runs a test program, or any path, with libdpm preloaded: under the launcher, or alone if ranks is 0."""
        launcher = self.launcher(ranks, over) if ranks else []
        return [*launcher, "env", f"LD_PRELOAD={self.preload()}", self.program(program), *arguments]

    def skip_if_sanitized(self):
        if self.sanitize:
            pytest.skip("the sanitizers' runtimes need descriptors, processes and memory of their own")

    def skip_if_thread_sanitized(self, reason):
        if "thread" in self.sanitize:
            pytest.skip(f"ThreadSanitizer {reason}")

    def preload(self):
        runtimes = {"address": "libasan.so", "thread": "libtsan.so"}
        names = [runtimes[name] for name in self.sanitize.split(",") if name in runtimes]
        paths = [subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip() for name in names]
        return ":".join([*paths, str(self.library)])

    def start(self, program, *arguments, ranks=1, **options):
        return self.start_command(self.command(program, *arguments, ranks=ranks), **options)

    def run(self, program, *arguments, seconds=DEADLINE, **options):
        return self.start(program, *arguments, **options).succeed(seconds)

    def finish(self, job, seconds=DEADLINE):
        """As job.succeed(), with the children's output too, although with no launcher nothing waits for them."""
        job.succeed(seconds)
        wait_until(lambda: not self.processes())
        return job.succeed()

    def processes(self):
        """The live processes that this test started, directly or not: {pid: arguments}."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if f"TEST_MARK={self.mark}".encode() in (entry / "environ").read_bytes():
                    found[int(entry.name)] = (entry / "cmdline").read_text(errors="replace").split("\0")[:-1]
        return found

    def close(self):
        """Ends what has not ended by itself within a few seconds, and returns its command lines."""
        wait_until(lambda: not self.processes(), 5)
        left = self.processes()
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for job in self.jobs:
            job.process.wait()
        return list(left.values())
