"""Failures that the process manager deals with, as the caller of MPI_Comm_spawn sees them."""
import fcntl
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import local_and_remote, wait_until

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing the user or the mounts needs root")


def errors(job, ranks=1):
    """The one error that every rank has printed."""
    def found():
        return re.findall("^error: (.*)\n", job.output, re.MULTILINE)
    assert wait_until(lambda: len(found()) == ranks or "FAIL" in job.output) and len(set(found())) == 1, job.output
    return without_host(found()[0])


def without_host(text):
    return text.replace(" on n2", "")


def running(site, word):
    """The processes that have this argument, other than launchers."""
    return [pid for pid, words in site.processes().items()
            if word in words and not re.search("mpiexec|prterun|/dpm$", words[0])]


def manager_of(site):
    """The one on the first job's host."""
    def host(pid):
        return os.readlink(f"/proc/{pid}/ns/uts")
    [(pid, tree)] = [(pid, words[2]) for pid, words in site.processes().items()
                     if words[1:2] == ["manage"] and host(pid) == host(site.jobs[0].process.pid)]
    return pid, tree


def parent_of(pid):
    return int(re.search(r"PPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def go_on(site, job):
    (site.folder / "go").touch()
    return job.succeed()


def doomed_spawn(site, count, script, timeout=600, ranks=0):
    """The error of a spawn of that script, in which $child is a healthy child and $rank its rank. The rest of the job
    must end, and the next spawn must work."""
    path = site.folder / "wrapper"
    path.write_text(f'#!/bin/sh\nchild="{site.program("family")} answer" '
                    f'rank=${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}}\n{script}\n')
    path.chmod(0o755)
    job = site.start("family", "doomed", count, timeout, path, ranks=ranks)
    error = errors(job, max(ranks, 1))
    assert wait_until(lambda: not any(running(site, word) for word in ("answer", "stay", "999")))
    go_on(site, job)
    return error


@pytest.mark.parametrize("script, cause", [
    ("exit 3", "exited with status 3"), ("exit 0", "exited with status 0"),
    ("ulimit -c 0; kill -KILL $$", "was killed by signal 9 (SIGKILL)")])
@local_and_remote
def test_a_child_that_ends_before_mpi_init_fails_the_spawn(site, script, cause):
    assert f'rank 0 of "wrapper" {cause} before MPI_Init' in doomed_spawn(site, 1, script)


@local_and_remote
def test_one_rank_of_many_fails_the_spawn_on_every_parent(site):
    error = doomed_spawn(site, 4, '[ $rank = 2 ] && exit 5; $child; sleep 999', ranks=2)
    assert 'rank 2 of "wrapper" exited with status 5 before MPI_Init' in error


@local_and_remote
def test_a_child_that_lacks_a_library_fails_the_spawn(site):
    broken = site.folder / "broken"
    broken.write_bytes(site.program("family").read_bytes().replace(b"libc.so.6", b"libq.so.6"))
    broken.chmod(0o755)
    job = site.start("family", "doomed", 2, 600, broken, ranks=0)
    assert '"broken" exited with status 127 before MPI_Init' in errors(job)
    assert "libq.so.6" in go_on(site, job)


@local_and_remote
def test_stuck_ranks_are_named_at_the_deadline(site):
    error = doomed_spawn(site, 4, '[ $rank = 0 ] && exec $child; sleep 999', timeout=2, ranks=2)
    # On a crowded machine, rank 0 may be late too.
    assert re.search("after 2 s, ranks [01]-3 did not call MPI_Init", error)


def test_a_child_that_runs_without_libdpm_is_named_at_the_deadline(site):
    error = doomed_spawn(site, 2, f'unset LD_PRELOAD; exec {site.program("ranks")} stay', timeout=3)
    assert "after 3 s, ranks 0-1 did not finish MPI_Init, or did not load libdpm" in error


def test_a_child_that_ends_without_libdpm_fails_the_spawn_at_once(site):
    error = doomed_spawn(site, 1, f'unset LD_PRELOAD; exec {site.program("ranks")} hello')
    assert "exited with status 0 without having loaded libdpm" in error


@local_and_remote
@pytest.mark.native_world
def test_a_killed_manager_takes_its_jobs_along_and_the_next_spawn_starts_another(site):
    job = site.start("family", "orphaned", ranks=1)
    job.await_output("ready")
    manager, tree = manager_of(site)
    files = shared_files(pid for pid in running(site, "orphaned") if parent_of(pid) == manager)
    os.kill(manager, signal.SIGKILL)
    job.await_output("bereaved")
    assert wait_until(lambda: len(running(site, "orphaned")) == 1)
    assert wait_until(lambda: not list(Path("/dev/shm").glob(f"dpm-{tree}-*")))
    assert not any(file.exists() for file in files), files
    go_on(site, job)


def test_a_manager_that_is_killed_during_a_spawn_fails_it(site):
    assert "lost the process manager" in doomed_spawn(site, 1, "sleep 0.1; kill -KILL $PPID; sleep 999")


def shared_files(pids):
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in pids)
    return {Path(name) for name in re.findall(r" (/dev/shm/\S+|/tmp/\S+/tmp/\S+)$", maps, re.MULTILINE)}


@pytest.mark.parametrize("how, ranks", [("kill", 0), ("kill", 1), ("abort", 1), ("interrupt", 0), ("interrupt", 1)])
@local_and_remote
@pytest.mark.native_world
def test_connected_descendants_end_with_their_parent_and_disconnected_ones_run_on(site, how, ranks):
    job = site.start("family", "dynasty", ranks=ranks, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def members(*roles):
        return [int(pid) for role, pid in re.findall(r"^(\w+) (\d+)$", job.output, re.MULTILINE) if role in roles]
    assert wait_until(lambda: len(members("root", "child", "grandchild", "leaver")) == 5), job.output
    connected = members("child", "grandchild")
    _, tree = manager_of(site)
    files = shared_files(connected)

    if how == "kill":
        os.kill(members("root")[0], signal.SIGKILL)
    elif how == "abort":
        (site.folder / "abort").touch()
    else:
        os.killpg(job.process.pid, signal.SIGINT)
    assert wait_until(lambda: not site.processes().keys() & set(connected)), job.output
    assert wait_until(lambda: not any(file.exists() for file in files)), files

    (site.folder / "go").touch()
    assert wait_until((site.folder / "left").exists), job.output
    job.wait()
    assert wait_until(lambda: not site.processes())
    assert not list(Path("/dev/shm").glob(f"dpm-{tree}-*")) and tree not in Path("/proc/net/unix").read_text()


@pytest.mark.parametrize("how, cause", [("abort", "aborted with code 7"), ("kill", "was killed by signal 9"),
                                        ("exit", "exited with status 3")])
@local_and_remote
@pytest.mark.ordinary_children
def test_a_child_that_fails_after_disconnecting_leaves_its_parent_alone(site, child_host, how, cause):
    job = site.start("family", "prodigal", how, ranks=1)
    job.await_output("libdpm: ending job")
    # Another host's launcher takes the abort, and ends the ranks itself.
    assert f'rank 1 of "family" {cause}' in without_host(job.output) or (how, child_host) == ("abort", "n2")
    assert wait_until(lambda: len(running(site, "prodigal")) == 1)
    go_on(site, job)


@local_and_remote
def test_a_lone_child_s_abort_is_reported_with_its_code_and_its_last_output(site):
    job = site.start("family", "lone_abort", ranks=0)
    job.await_output("libdpm: ending job")
    output = go_on(site, job)
    # MPICH tells no launcher when a job of one rank aborts.
    cause = "aborted with code 7" if site.mpi_family == "openmpi" else "(aborted with code|exited with status) 7"
    assert re.search(f'rank 0 of "family" {cause}', without_host(output)) and "last words" in output


def start_wrapped_children(site, kind):
    job = site.start("family", "behind_a_wrapper", site.wrapper(kind), ranks=0)
    job.await_output("first")
    job.await_output("second")
    return job, int(re.search(r"second (\d+)", job.output)[1])


@local_and_remote
@pytest.mark.parametrize("kind", ["new_session", "shell"])
def test_one_line_names_a_killed_worker_s_host_rank_command_and_signal(site, child_host, kind):
    job, second = start_wrapped_children(site, kind)
    os.kill(second, signal.SIGKILL)
    assert wait_until(lambda: not running(site, "child"))
    [line] = [line for line in go_on(site, job).splitlines() if "libdpm" in line]
    assert all(words in line for words in (f" on {child_host}", 'rank 1 of "wrapper"', "signal 9", "SIGKILL")), line


@local_and_remote
def test_children_that_have_left_their_wrapper_s_session_end_with_a_killed_manager(site):
    job, _ = start_wrapped_children(site, "new_session")
    os.kill(manager_of(site)[0], signal.SIGKILL)
    assert wait_until(lambda: not running(site, "child"))
    go_on(site, job)


@pytest.mark.parametrize("limit, fewest", [(80, 24), pytest.param(160, 104, marks=pytest.mark.full)])
def test_a_worker_costs_the_manager_one_descriptor_and_a_shortage_fails_only_the_spawn(site, limit, fewest):
    site.skip_if_sanitized()
    with open(site.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        job = site.start("family", "workforce", limit, ranks=0)
        job.await_output("ready")
        resource.prlimit(manager_of(site)[0], resource.RLIMIT_NOFILE, (limit, limit))
        (site.folder / "begin").touch()
        assert wait_until(lambda: re.search("hired|FAIL", job.output), 200) and "FAIL" not in job.output, job.output
        hired = int(re.search(r"hired (\d+)", job.output)[1])
        assert fewest <= hired < limit and len(running(site, "idle")) == hired
    assert wait_until(lambda: not running(site, "idle"))
    assert go_on(site, job).count("a worker is done") == hired and "libdpm:" not in job.output


@pytest.mark.full
def test_the_manager_keeps_nothing_of_jobs_that_have_ended(site):
    site.skip_if_sanitized()
    job = site.start("family", "turnover", ranks=0, stdin=subprocess.PIPE)

    def use_after(round_number, spawns):
        """Its heap in KiB, and its descriptors."""
        os.write(job.process.stdin.fileno(), b"%d\n" % spawns)
        job.await_output(f"round {round_number}", 200)
        manager, tree = manager_of(site)
        assert wait_until(lambda: not list(Path("/dev/shm").glob(f"dpm-{tree}-*/job-*")))
        status = Path(f"/proc/{manager}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1]), len(os.listdir(f"/proc/{manager}/fd"))

    (heap, descriptors), (later_heap, later_descriptors) = use_after(1, 20), use_after(2, 100)
    job.process.stdin.close()
    job.succeed()
    assert later_heap - heap < 100 and later_descriptors - descriptors < 10


@pytest.mark.full
def test_a_worker_that_finalizes_while_its_manager_is_held_up_has_not_failed(site):
    with open(site.folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        (site.folder / "begin").touch()
        job = site.start("family", "workforce", 12, ranks=0)
        job.await_output("hired")
        manager, _ = manager_of(site)
        os.kill(manager, signal.SIGSTOP)
    # Open MPI's ranks stop waiting for its answer, and exit.
    wait_until(lambda: not running(site, "idle"), 4)
    os.kill(manager, signal.SIGCONT)
    assert wait_until(lambda: not running(site, "idle"))
    assert "libdpm:" not in go_on(site, job)


@pytest.mark.parametrize("when", ["first", "later"])
def test_a_parent_that_is_short_of_descriptors_is_told_so(site, when):
    site.skip_if_sanitized()
    site.run("family", "short_of_descriptors", when, ranks=0)


def test_a_manager_that_is_short_of_descriptors_says_so(site):
    command = site.command("family", "doomed", 64, 600, site.program("family"), "answer", ranks=0)
    job = site.start_command(["prlimit", "--nofile=100", *command])
    assert "out of file descriptors" in errors(job)
    go_on(site, job)


@pytest.fixture
def stranger(site):
    """A user with no processes, and a copy of the build that it can read. The site moves there."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        parts = site.build / "lib/libdpm-core.so", site.build / "libexec/dpm/native-mpi"
        for file in (site.library, *parts, site.dpm, site.program("family")):
            copy = home / file.relative_to(site.build)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        user = 1_000_000 + os.getpid()
        os.chown(home, user, user)
        site.build = site.folder = home
        site.library = home / "lib/libdpm.so"
        yield {"user": user, "group": user, "extra_groups": [], "env": {"HOME": name, "TMPDIR": name}}


@needs_root
def test_running_out_of_processes_is_named(site, stranger):
    command = site.command("family", "doomed", 100, 600, "sleep", 999, ranks=0)
    job = site.start_command(["prlimit", "--nproc=40", *command], **stranger)
    assert "out of processes" in errors(job)
    assert wait_until(lambda: len(running(site, "999")) == 1)
    go_on(site, job)


@needs_root
@pytest.mark.parametrize("fill", ["head -c 65M /dev/zero >bytes", "seq 100 | xargs touch"])
def test_running_out_of_space_is_named(site, fill):
    command = site.command("family", "doomed_later", 2, 600, site.program("family"), "answer", ranks=0)
    script = 'mount -t tmpfs -o size=64m,nr_inodes=100 small /dev/shm; exec "$@"'
    job = site.start_command(["unshare", "--mount", "sh", "-ec", script, "sh", *command])
    job.await_output("ready")
    ballast = Path(f"/proc/{job.process.pid}/root/dev/shm/ballast")
    ballast.mkdir()
    assert b"No space left" in subprocess.run(["sh", "-c", fill], cwd=ballast, capture_output=True).stderr
    (site.folder / "begin").touch()
    assert re.search("/dev/shm.*(No space left|out of space)", errors(job))
    shutil.rmtree(ballast)
    go_on(site, job)


@needs_root
def test_the_sockets_of_a_manager_and_of_a_process_answer_their_owner_only(site):
    job = site.start("family", "orphaned", ranks=0)
    job.await_output("ready")
    manager, tree = manager_of(site)
    ask = ("import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect('\\0' + sys.argv[1]); "
           "print(len(s.recv(3)))")
    for name in (f"dpm-manager-0-{tree}", f"dpm-process-0-{tree}-0"):
        answers = [subprocess.check_output([sys.executable, "-c", ask, name], user=user, cwd="/", timeout=60)
                   for user in (0, 65534)]
        assert answers == [b"3\n", b"0\n"]
    [folder] = Path("/dev/shm").glob(f"dpm-{tree}-*")
    assert folder.stat().st_mode & 0o777 == 0o700
    os.kill(manager, signal.SIGTERM)
    go_on(site, job)


def test_a_job_s_id_does_not_give_away_the_name_that_admits_to_its_pmix_server(site):
    show = [site.dpm, "run", "--protocol", "pmix", "sh", "-c", 'echo "$DPM_BIRTH_JOB $PMIX_NAMESPACE"']
    job, namespace = site.start_command(show).succeed().split()
    assert re.fullmatch(f"{job}-[0-9a-f]{{32}}", namespace)


@pytest.mark.parametrize("count, size, cause", [(1, 200_000, "Argument list too long"), (100, 100_000, "6 MiB"),
                                                (1_000_000, 1, "6 MiB|Argument list too long")])
def test_arguments_past_the_limits_are_refused(site, count, size, cause):
    site.skip_if_thread_sanitized("turns vfork into fork, which loses the cause")
    assert re.search(cause, errors(job := site.start("family", "verbose", count, size, ranks=0)))
    job.succeed()


@pytest.mark.parametrize("count", [16, pytest.param(128, marks=pytest.mark.full)])
def test_one_spawn_starts_a_crowd(site, count):
    site.run("family", "crowd", count, ranks=0, seconds=300)
    assert wait_until(lambda: not site.processes(), 300)
