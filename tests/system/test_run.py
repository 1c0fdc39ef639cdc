"""dpm run and dpm exec."""
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_until


def run(site, *words, **options):
    return site.start_command([site.dpm, "run", *words], **options)


def lines(job):
    return sorted(job.succeed().splitlines())


def test_a_job_of_two_programs_is_one_world(site):
    ranks = site.program("ranks")
    job = run(site, "-np", 2, ranks, "hello", "a", ":", "-n", 3, ranks, "hello", "b",
              env={"MPIEXEC_UNIVERSE_SIZE": "9"})
    assert lines(job) == [f"rank {rank} of 5, program {'0 (a)' if rank < 2 else '1 (b)'}, universe 9"
                          for rank in range(5)]


def test_info_env_describes_the_program(site):
    if site.mpi_family != "openmpi":
        pytest.skip("MPICH leaves MPI_INFO_ENV empty")
    assert lines(run(site, site.program("ranks"), "info_env", "x")) == [
        "argv=info_env x", f"command={site.program('ranks')}", "maxprocs=1", f"wdir={site.folder}"]


@pytest.mark.parametrize("how, status, words", [
    ("abort", 42, "aborted with code 42"), ("kill", 137, "was killed by signal 9 (SIGKILL)"),
    ("3", 3, "exited with status 3 without finalizing"), ("0", 1, "exited with status 0 without finalizing")])
def test_the_first_failure_ends_the_job_and_gives_the_status(site, how, status, words):
    job = run(site, "-n", 3, site.program("ranks"), "lose_a_rank", how)
    assert job.wait() == status
    assert f'dpm: rank 1 of "ranks" {words}' in job.output


def test_a_failure_behind_a_wrapper_that_runs_on_ends_the_job(site):
    job = run(site, "-n", 2, "sh", "-c", '"$0" lose_a_rank 3; sleep 600', site.program("ranks"))
    assert job.wait() == 1
    assert 'rank 1 of "sh" ended without finalizing' in job.output


def test_a_rank_that_skips_mpi_init_ends_the_ranks_that_wait_for_it(site):
    job = run(site, site.program("ranks"), "hello", ":", "true")
    assert job.wait() == 1
    assert 'rank 1 of "true" exited with status 0 before MPI_Init' in job.output


def test_a_failure_after_finalize_sets_the_status_and_spares_the_others(site):
    job = run(site, "-n", 2, site.program("ranks"), "fail_after_finalize")
    assert job.wait() == 5
    assert "the survivor is done" in job.output


def test_arguments_variables_and_folders_reach_their_programs(site):
    (site.folder / "there").mkdir()
    show = ["sh", "-c", 'echo "$A $B $C ${PWD##*/} $0 $1"']
    job = run(site, "-env", "A", "-a b", "-wdir", "there", *show, "-n", "$x", ":",
              "-genv", "B", "b", "-x", "C=c=", *show)
    assert lines(job) == [f" b c= {site.folder.name} sh ", "-a b b c= there -n $x"]


@pytest.mark.parametrize("options, readers", [([], [0]), (["--stdin", "1"], [1]), (["--stdin", "all"], [0, 1, 2]),
                                              (["--stdin", "none"], [])])
def test_input_goes_to_the_chosen_ranks(site, options, readers):
    (site.folder / "input").write_text("x" * 200_000)
    with open(site.folder / "input") as file:
        job = run(site, "-n", 3, "--tag-output", *options, "wc", "-c", stdin=file)
    assert lines(job) == [f"[{rank}] {200_000 if rank in readers else 0}" for rank in range(3)]


def test_tagged_lines_stay_whole(site):
    job = run(site, "-n", 2, "-l", "sh", "-c", "seq 20000; printf end")
    assert lines(job) == sorted(f"[{rank}] {line}" for rank in (0, 1) for line in [*range(1, 20001), "end"])


def test_output_goes_to_a_file_for_each_rank_and_stream(site):
    assert run(site, "-n", 2, "--output-folder", "logs", "sh", "-c", "echo out; echo err >&2").succeed() == ""
    files = {path.name.split(".", 1)[1]: path.read_text() for path in (site.folder / "logs").iterdir()}
    assert files == {f"{rank}.{stream}": f"{stream}\n" for rank in (0, 1) for stream in ("out", "err")}


def test_ranks_start_with_no_signal_blocked_or_ignored_and_no_stray_descriptor(site):
    with open(os.devnull) as stray:
        job = run(site, "--non-mpi", "sh", "-c", "ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status",
                  pass_fds=[stray.fileno()], preexec_fn=lambda: signal.signal(signal.SIGUSR1, signal.SIG_IGN))
    *descriptors, _, blocked, _, ignored = job.succeed().split()
    assert descriptors == ["0", "1", "10", "2"]
    assert int(blocked, 16) == 0 and int(ignored, 16) & 0x7fffffff == 0


def test_signals_are_forwarded(site):
    job = run(site, "--non-mpi", "sh", "-c",
              "trap 'echo caught; exit 7' USR1; echo ready; while :; do sleep 0.01; done")
    job.await_output("ready")
    job.process.send_signal(signal.SIGUSR1)
    assert job.wait() == 7 and "caught" in job.output


def test_a_second_interrupt_ends_ranks_that_survive_the_first(site):
    job = run(site, "--non-mpi", "sh", "-c", "trap 'echo caught' INT; echo ready; while :; do sleep 0.01; done")
    job.await_output("ready")
    job.process.send_signal(signal.SIGINT)
    job.await_output("caught")
    job.process.send_signal(signal.SIGINT)
    assert job.wait() == 137


@pytest.mark.parametrize("victim, number", [("run", signal.SIGKILL), ("run", signal.SIGINT), ("manage", signal.SIGKILL),
                                            ("manage", signal.SIGTERM)])
def test_no_process_or_file_outlives_the_launcher_or_the_manager(site, victim, number):
    job = run(site, "-n", 2, "sh", "-c", '"$0" stay; sleep 600', site.program("ranks"))
    job.await_output("running")
    commands = {words[1]: (pid, words) for pid, words in site.processes().items() if words[0].endswith("dpm")}
    tree = commands["manage"][1][2]
    assert list(Path("/dev/shm").glob(f"dpm-{tree}-*"))
    os.kill(commands[victim][0], number)
    assert job.wait() != 0
    assert wait_until(lambda: not site.processes())
    assert list(Path("/dev/shm").glob(f"dpm-{tree}-*")) == [] and site.temporary_files() == []


@pytest.mark.parametrize("words, status, message", [
    ([], 2, "PROGRAM is required"), (["-n", "0", "true"], 2, "must be a positive number"),
    (["--nonsense", "true"], 2, "--nonsense"), (["true", ":"], 2, "PROGRAM is required"),
    (["no-such-program"], 1, "no-such-program"), (["--protocol", "morse", "true"], 1, "morse")])
def test_a_bad_command_line_is_explained(site, words, status, message):
    job = run(site, *words)
    assert job.wait() == status and message in job.output


def test_running_out_of_descriptors_is_explained(site):
    job = site.start_command(["sh", "-c", 'ulimit -n 40; exec "$0" run -n 50 --protocol pmi1 sleep 600', site.dpm])
    assert job.wait() == 1 and "out of file descriptors" in job.output


def test_exec_loads_the_library_and_passes_the_status_on(site):
    job = site.start_command([site.dpm, "exec", "sh", "-c", 'echo "$LD_PRELOAD"; exit 4'])
    assert job.wait() == 4 and job.output.strip().endswith(str(site.library))
    assert site.start_command([site.dpm, "exec", "no-such-program"]).wait() == 127


@pytest.mark.parametrize("command", ["run", "exec", "which", "ps", "kill", "names", "doctor"])
def test_each_command_has_help_with_an_example(site, command):
    assert f"dpm {command}" in subprocess.check_output([site.dpm, command, "--help"], text=True).split("Example:")[1]
