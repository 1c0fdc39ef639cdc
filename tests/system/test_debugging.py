"""Debugging the children of a program that stays as it is: docs/debugging.md."""
import os
import re
import select
import signal
import subprocess
import tty

import pytest

from harness import DEADLINE, ROOT, local_and_remote
from hosts import require
from spawner import spawn_error, words


def run(site, *arguments, **settings):
    return site.finish(site.start("buggy", *arguments, ranks=0, env=settings))


def documented_wrapper(tool):
    require(tool)
    return re.search(rf"DPM_WRAPPER='({tool} .*)'", (ROOT / "docs/debugging.md").read_text())[1]


def require_debuggers(site):
    if site.sanitize:
        pytest.skip("a debugger does not start with a sanitizer's runtime preloaded")


@local_and_remote
def test_a_wrapper_runs_the_chosen_ranks_and_its_words_meet_no_shell(site):
    output = run(site, "talk", DPM_WRAPPER="env 'WRAPPED=$HOME; \"*\"'", DPM_DEBUG_RANKS="1")
    assert "child 0 is under nothing\n" in output and 'child 1 is under $HOME; "*"\n' in output


def test_the_settings_leave_the_first_job_of_dpm_run_alone(site):
    settings = {"DPM_WRAPPER": "false", "DPM_HOLD": "1", "DPM_OUTPUT": "logs"}
    site.skip_if_sanitized()
    output = site.start_command([site.dpm, "run", site.program("spawner"), "spawn"], env=settings).succeed()
    assert "universe" in output and not (site.folder / "logs").exists()


@pytest.mark.parametrize("setting, value, cause", [
    ("DPM_WRAPPER", "no-such-debugger -q", "no-such-debugger"), ("DPM_WRAPPER", "gdb -ex 'run", "open quote"),
    ("DPM_DEBUG_RANKS", "0;1", "must be all"), ("DPM_OUTPUT", "/dev/null/logs", "cannot make the folder")])
def test_a_bad_setting_fails_the_spawn_by_name(site, setting, value, cause):
    error = spawn_error(site.run(*words("1 self"), ranks=0, env={setting: value}))
    assert setting in error and cause in error


@pytest.mark.full
@local_and_remote
def test_gdb_shows_where_a_child_crashed(site):
    require_debuggers(site)
    assert re.search(r"#\d .* faulty_function", run(site, "crash", DPM_WRAPPER=documented_wrapper("gdb")))


@pytest.mark.full
def test_valgrind_reports_on_a_child(site):
    require_debuggers(site)
    output = run(site, "talk", DPM_WRAPPER=documented_wrapper("valgrind"), DPM_DEBUG_RANKS="0")
    [report] = site.folder.glob("valgrind.*")
    assert "child 0 is under" in output and "ERROR SUMMARY" in report.read_text()


@local_and_remote
def test_each_rank_s_output_goes_to_its_files(site):
    assert run(site, "talk", DPM_OUTPUT="logs") == "the spawn has returned\n"
    assert {path.name.split(".", 1)[1]: path.read_text() for path in site.folder.glob("logs/*")} == {
        "0.out": "child 0 is under nothing\n", "0.err": "error of 0\n",
        "1.out": "child 1 is under nothing\n", "1.err": "error of 1\n"}


def test_a_file_has_the_last_line_before_a_crash(site):
    run(site, "crash", DPM_OUTPUT="logs")
    assert [path.read_text() for path in site.folder.glob("logs/*.out")] == ["last words\n"]


@pytest.mark.full
def test_the_settings_reach_a_job_on_several_hosts(site, hosts):
    (site.folder / "allocation").write_text("n1:1\nn2:1\nn3:1\n")
    site.prefix = hosts.on("n1", [])
    run(site, "talk", DPM_HOSTFILE="allocation", DPM_OUTPUT="logs", DPM_WRAPPER="env WRAPPED=env", DPM_DEBUG_RANKS="1")
    assert [path.read_text() for path in sorted(site.folder.glob("logs/*.out"))] == [
        "child 0 is under nothing\n", "child 1 is under env\n"]


def test_the_ranks_of_a_resilient_job_are_told_apart(site):
    settings = {"DPM_WRAPPER": "env WRAPPED=env", "DPM_HOLD": "1", "DPM_DEBUG_RANKS": "1"}
    job = site.start("buggy", "talk", "dpm_resilient", ranks=0, env=settings)
    for line in ["error of 0", "to let it go on"]:
        job.await_output(line)
    os.kill(int(re.search(r"gdb -p (\d+)", job.output)[1]), signal.SIGCONT)
    assert "child 0 is under nothing" in site.finish(job) and "child 1 is under env" in job.output


def test_grandchildren_write_into_the_same_folder(site):
    (site.folder / "below").mkdir()
    site.run(*words("1 self wdir=below -- nest 1 self -- print"), ranks=0, env={"DPM_OUTPUT": "logs"})
    assert len(list(site.folder.glob("logs/*.out"))) == 2 and not list(site.folder.glob("below/*"))


@pytest.mark.parametrize("release", [pytest.param("gdb", marks=pytest.mark.full), "signal"])
@local_and_remote
def test_a_held_child_waits_for_a_debugger(site, child_host, release):
    if release == "gdb":
        require("gdb")
        require_debuggers(site)
    job = site.start("buggy", "talk", ranks=0, env={"DPM_HOLD": "1", "DPM_DEBUG_RANKS": "1"})
    for line in ["the spawn has returned", "error of 0", "to let it go on"]:
        job.await_output(line)
    [(host, pid)] = re.findall(r"waits for a debugger on (\S+): gdb -p (\d+)", job.output)
    assert host == child_host and "error of 1" not in job.output
    if release == "gdb":
        commands = ["-ex", "break talk", "-ex", "continue", "-ex", "detach"]
        gdb = site.start_command(["gdb", "-q", "-batch", "-nx", "-p", pid, *commands])
        assert re.search(r"Breakpoint 1, .*talk", gdb.succeed())
    else:
        os.kill(int(pid), signal.SIGCONT)
    job.await_output("error of 1")
    job.succeed()


def read_until(terminal, text):
    seen = b""
    while text.encode() not in seen:
        assert select.select([terminal], [], [], DEADLINE)[0], f"no {text!r} in {seen!r}"
        seen += os.read(terminal, 4096)
    return seen.decode()


@pytest.mark.parametrize("key, tag", [("", ""), ("dpm_tag_output", "[0] ")])
@local_and_remote(remote_marks=[])
def test_a_child_s_lines_reach_a_terminal_as_it_prints_them(site, key, tag):
    master, terminal = os.openpty()
    tty.setraw(terminal)
    command = [str(word) for word in [*site.prefix, *site.command("buggy", "chat", key, ranks=0)]]
    parent = subprocess.Popen(command, cwd=site.folder, env=site.environment, stdin=subprocess.DEVNULL, stdout=terminal)
    try:
        assert read_until(master, "terminal\n") == f"{tag}an unflushed line\n{tag}on a terminal\n"
        (site.folder / "go").touch()
        assert read_until(master, "\n") == f"{tag}the last line\n"
        assert parent.wait(DEADLINE) == 0
    finally:
        os.close(master)
        os.close(terminal)


@local_and_remote
def test_a_child_has_no_terminal_if_its_parent_has_none(site):
    (site.folder / "go").touch()
    assert "[0] on a pipe\n" in run(site, "chat", "dpm_tag_output")
