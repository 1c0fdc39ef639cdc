"""Statements of the user's manual that no other suite checks."""
import os
import re
import signal
import time

import pytest

from harness import ROOT
from mpi_header import compile_with
from spawner import words

SCENARIO_HEADER = ROOT / "tests/system/programs/scenario.h"


def page(name):
    return (ROOT / "docs" / name).read_text()


def build(site, source):
    (site.folder / "claim.c").write_text(f'#include "{SCENARIO_HEADER}"\n{source}')
    compile_with(site, "mpicc", "claim.c", "-o", "claim")
    return site.folder / "claim"


def test_the_manual_gives_the_header_s_api_version():
    version = re.search(r"#define DPM_API_VERSION (\d+)", (ROOT / "api/include/dpm.h").read_text())[1]
    assert f"`DPM_API_VERSION` is {version}," in page("extensions.md")


def test_each_message_that_troubleshooting_quotes_is_in_the_source():
    source = "".join(path.read_text() for layer in ["api", "comm", "dpm", "loader", "python", "rte"]
                     for path in (ROOT / layer).rglob("*") if path.suffix in (".c", ".cpp", ".py"))
    quotes = re.findall(r'^\| "(.*?)"', page("troubleshooting.md"), re.MULTILINE)
    assert quotes
    # The source builds a message from pieces.
    pieces = [piece.strip(" ,:") for quote in quotes for piece in re.split("…|(?<=its parent) job", quote)]
    assert [piece for piece in pieces if piece not in source] == []


def test_the_build_systems_files_name_the_native_mpi(site):
    package = site.build / "package"
    name = site.start_command(["pkg-config", "--variable=host_mpi", package / "dpm.pc"]).succeed().strip()
    assert name in (site.mpi_family, "mpi-abi")
    assert f"set(dpm_HOST_MPI {name})" in (package / "dpmConfig.cmake").read_text()


def test_the_cpp_header_needs_only_cpp17(site):
    compile_with(site, "mpicc", "-xc++", "-std=c++17", "-pedantic-errors", "-fsyntax-only", "-DOMPI_SKIP_MPICXX",
                 "-DMPICH_SKIP_MPICXX", f"-I{ROOT}/api/include", ROOT / "examples/server.cpp")


def test_a_program_without_mpi_is_not_wrapped(site):
    job = site.start(*words("1 touch ompi_non_mpi=true -- started"), ranks=0, env={"DPM_WRAPPER": "false"})
    site.finish(job)
    assert (site.folder / "started").exists()


@pytest.mark.parametrize("handler", ["default", "return"])
def test_a_parent_waits_for_a_stopped_child_and_its_handler_decides_what_the_death_does(site, handler):
    program = build(site, """
        #include <signal.h>
        static void lose_a_child(void) {
          if (is_child()) {
            printf("child %d stops\\n", (int)getpid());
            fflush(stdout);
            raise(SIGSTOP);
            return;
          }
          MPI_Comm child = spawn_self(1, "", MPI_INFO_NULL, MPI_COMM_SELF);
          if (has_role("return")) MPI_Comm_set_errhandler(child, MPI_ERRORS_RETURN);
          announce("the parent waits");
          EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE) != MPI_SUCCESS);
          announce("the parent goes on");
        }
        int main(int argc, char** argv) {
          return run_scenario(argc, argv, (Scenario[]){SCENARIO(lose_a_child), {0}});
        }""")
    job = site.start(program, "lose_a_child", handler, ranks=0, env={"DPM_LINK_TIMEOUT": "1"})
    for line in ["the parent waits", "stops"]:
        job.await_output(line)
    time.sleep(1.5)
    assert job.process.poll() is None and "goes on" not in job.output
    os.kill(int(re.search(r"child (\d+) stops", job.output)[1]), signal.SIGKILL)
    if handler == "return":
        assert "the parent goes on" in job.succeed()
    else:
        assert job.wait() != 0 and "MPI_Recv: " in job.output and "goes on" not in job.output


@pytest.mark.native_world
def test_a_fork_hides_a_peer_s_death_until_it_ends_too(site):
    program = build(site, """
        #include <signal.h>
        static void meet(void) {
          char port[MPI_MAX_PORT_NAME];
          MPI_Comm peer;
          return_errors();
          if (has_role("client")) {
            MPI_Lookup_name("forks", info_with("timeout", "60"), port);
            MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &peer);
            receive_int(0, peer);
            if (fork() != 0) raise(SIGKILL);
            await_file("go");
            _exit(0);
          }
          MPI_Open_port(MPI_INFO_NULL, port);
          MPI_Publish_name("forks", MPI_INFO_NULL, port);
          MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &peer);
          send_int(1, 0, peer);
          EXPECT(MPI_Recv(NULL, 0, MPI_INT, 0, 0, peer, MPI_STATUS_IGNORE) != MPI_SUCCESS);
          announce("the death is noticed");
        }
        int main(int argc, char** argv) {
          return run_scenario(argc, argv, (Scenario[]){SCENARIO(meet), {0}});
        }""")
    server, client = (site.start(program, "meet", role, ranks=0) for role in ["server", "client"])
    assert client.wait() == -signal.SIGKILL
    time.sleep(1)
    assert "noticed" not in server.output
    (site.folder / "go").touch()
    assert "the death is noticed" in server.succeed()


@pytest.mark.native_world
def test_a_session_after_the_last_one_can_make_no_dynamic_call(site):
    program = build(site, """
        int main(int argc, char** argv) {
          (void)argc, (void)argv;
        #ifdef MPI_SESSION_NULL
          for (int round = 0; round < 2; ++round) {
            MPI_Session session;
            char port[MPI_MAX_PORT_NAME];
            MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
            announce("a session has begun");
            if (argc > 1 && MPI_Open_port(MPI_INFO_NULL, port) == MPI_SUCCESS) announce("a port is open");
            MPI_Session_finalize(&session);
          }
        #endif
        }""")
    bare = site.start_command([*site.launcher(1), program])
    if bare.wait() != 0 or bare.output.count("a session has begun") != 2:
        pytest.skip("the native MPI cannot begin a session after its last one")
    job = site.start(program, "with_ports")
    job.wait()
    assert job.output.count("a session has begun") == 2 and job.output.count("a port is open") == 1, job.output


def test_exec_gives_126_for_a_program_that_cannot_be_run(site):
    (site.folder / "text").touch()
    assert site.start_command([site.dpm, "exec", "./text"]).wait() == 126
