"""The loader: what preloading brings into a process, which build a program gets, and which MPIs are refused.
The newer MPIs here are mocks. test_other_mpis.py has real ones."""
import re
import subprocess

import pytest

from harness import ROOT
from mpi_header import compile_with
from pythons import python_for
from spawner import facts, words

DEMO = "examples/demo"

# It goes in front of the native MPI, which does the rest.
NEWER_MPI = """
    #include <stdlib.h>
    #include <string.h>
    int PMPI_Get_library_version(char* text, int* length) {
      *length = strlen(strcpy(text, getenv("TEST_DESCRIPTION")));
      return 0;
    }
    int PMPI_Comm_future(void) { return 0; }
    int MPI_Comm_future(void) { return 0; }"""


@pytest.fixture(autouse=True)
def plain_build(site):
    site.skip_if_sanitized()
    # Without this, Open MPI spends 0.2 s of each start on probing network fabrics.
    site.environment["OMPI_MCA_pml"] = "ob1"


def build(site, name, source, *options):
    (site.folder / "source.c").write_text(source)
    compile_with(site, "mpicc", "source.c", "-o", name, *options)
    return site.folder / name


def shared_library(site, name, source, *options):
    return build(site, name, source, "-shared", "-fPIC", *options)


def complaint(job):
    assert job.wait() == 1 and job.output.count("\n") == 1, job.output
    return job.output


def test_a_program_without_mpi_gets_only_the_loader(site):
    def files(*words):
        return set(re.findall(r"/([^/\s]+)$", site.start_command([*words, "cat", "/proc/self/maps"]).succeed(), re.M))

    assert files(site.dpm, "exec") - files() == {site.library.resolve().name}


def test_the_core_brings_no_mpi_and_no_cxx_runtime(site):
    listing = subprocess.check_output(["readelf", "--dynamic", site.build / "lib/libdpm-core.so"], text=True)
    needed = re.findall(r"Shared library: \[(\w+)", listing)
    assert "libc" in needed and set(needed) <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "ld"}


def test_a_program_with_address_sanitizer_spawns(site):
    program = build(site, "sanitized", (ROOT / "examples/demo.c").read_text(), "-fsanitize=address", "-lm")
    # UCX and Open MPI 5 would patch functions that AddressSanitizer has replaced.
    env = {"UCX_MEM_EVENTS": "no", "OMPI_MCA_memory": "^patcher", "DPM_LOG": "debug"}
    env["ASAN_OPTIONS"] = "detect_leaks=0:replace_intrin=0"  # MPICH 5.0 copies past a buffer in MPI_Init
    output = site.start_command([site.dpm, "exec", program], env=env).succeed()
    assert "3.14159" in output and "spawning" in output


def test_a_subprocess_of_the_other_mpi_runs_as_without_libdpm(site, other):
    program = build(other, "ranks", """
        #include <mpi.h>
        #include <stdio.h>
        int main(void) {
          int one = 1, sum;
          MPI_Init(0, 0);
          MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
          printf("%d ranks\\n", sum);
          return MPI_Finalize();
        }""")
    command = ["env", f"LD_PRELOAD={site.library}", *other.launcher(2), program]
    assert site.start_command(command).succeed() == "2 ranks\n" * 2


def test_such_a_subprocess_is_told_that_its_ports_are_the_native_ones(site, other):
    program = build(other, "port", """
        #include <mpi.h>
        int main(void) {
          char name[MPI_MAX_PORT_NAME];
          MPI_Init(0, 0);
          MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
          MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
          MPI_Open_port(MPI_INFO_NULL, name);
          return MPI_Finalize();
        }""")
    output = site.start_command(["env", f"LD_PRELOAD={site.library}", *other.launcher(1), program]).succeed()
    assert "libdpm: MPI_Open_port: left to the MPI library, since this libdpm was built for" in output


@pytest.mark.parametrize("start", [["run"], ["run", "env", "A=b"], ["exec"], ["exec", "sh", "-c", '"$0" "$@"; exit']],
                         ids=["run", "wrapper", "exec", "script"])
def test_a_program_of_the_other_mpi_gets_the_build_that_fits(site, other, start):
    _, *arguments = words("1 self -- child $LD_PRELOAD")
    output = site.start_command([site.dpm, *start, other.program("spawner"), *arguments]).succeed()
    assert facts(output, "mpi") == [other.mpi_family] and facts(output, "LD_PRELOAD") == [str(other.library)]


def test_which_names_the_build_for_a_program(site, other):
    def which(*command):
        return site.start_command([site.dpm, "which", *command])

    assert which(other.program("spawner")).succeed() == f"{other.library}\n"
    assert which(site.program("spawner"), other.program("spawner")).succeed() == f"{site.library}\n"
    assert which(other.build / DEMO).succeed() == f"{other.library}\n"
    assert which("true").succeed() == f"{site.library}\n"
    assert "./missing" in complaint(which("./missing"))


def test_a_python_script_gets_the_build_for_its_mpi4py(site, other):
    script = site.folder / "script"
    script.write_text(f"#!{python_for(other)}\r\n")
    assert site.start_command([site.dpm, "which", script]).succeed() == f"{other.library}\n"


def test_an_ordinary_job_of_two_mpis_is_refused(site, other):
    job = site.start_command([site.dpm, "run", site.program("spawner"), ":", other.program("spawner")])
    assert "use different MPIs" in complaint(job)


@pytest.fixture
def over_newer_mpi(site):
    """Starts a program over an MPI with the native one's ABI, a version of the test's choice, and one more call."""
    mpi = shared_library(site, "libmpi_newer.so", NEWER_MPI, "-Wl,--no-as-needed")
    own = subprocess.check_output([site.build / "libexec/dpm/fits", mpi], text=True,
                                  env={"TEST_DESCRIPTION": "Open MPI v99.0"})
    major = re.search(r"built for Open MPI (\d+)", own)

    def start(*command, preloading=(), major=major and major[1]):
        is_open_mpi = site.mpi_family == "openmpi"
        description = f"Open MPI v{major}.9.9, package: x" if is_open_mpi else "MPICH Version:\t9.9.9\nx"
        preload = ":".join(map(str, [site.library, mpi, *preloading]))
        return site.start_command(command, env={"LD_PRELOAD": preload, "TEST_DESCRIPTION": description})
    return start


def test_a_newer_mpi_serves_a_program_that_uses_none_of_its_new_calls(site, over_newer_mpi):
    assert "3.14159" in over_newer_mpi(site.build / DEMO).succeed()


@pytest.mark.parametrize("symbol", ["MPI_Comm_future", "mpi_comm_future_", "mpi_comm_future_f08ts_"])
def test_a_program_that_uses_one_is_stopped(site, over_newer_mpi, symbol):
    user = shared_library(site, "libuser.so", f"int {symbol}(void); int use(void) {{ return {symbol}(); }}",
                          "-Wl,-z,lazy")
    line = complaint(over_newer_mpi(site.build / DEMO, preloading=[user]))
    assert re.match(r"libdpm: MPI_Init: this libdpm was built for .*\d, but the program uses .*\.9\.9 ", line)
    assert "libuser.so imports MPI_Comm_future" in line and "-DMPI_HOME" in line


def test_so_is_one_that_loads_such_code_after_mpi_init(site, over_newer_mpi):
    shared_library(site, "late.so", "int MPI_Comm_future(void); int use(void) { return MPI_Comm_future(); }")
    program = build(site, "loads", """
        #include <dlfcn.h>
        #include <mpi.h>
        int main(void) {
          char name[MPI_MAX_PORT_NAME];
          MPI_Init(0, 0);
          dlopen("./late.so", RTLD_NOW);
          MPI_Open_port(MPI_INFO_NULL, name);
          return MPI_Finalize();
        }""", "-ldl")
    job = over_newer_mpi(program)
    assert job.wait() == 1 and re.search("MPI_Open_port: .* late.so imports MPI_Comm_future", job.output), job.output


def test_another_major_version_of_open_mpi_is_refused(site, over_newer_mpi):
    if site.mpi_family != "openmpi":
        pytest.skip("only Open MPI keeps its soname when its ABI changes")
    line = complaint(over_newer_mpi(site.build / DEMO, major=9))
    assert re.match(r"libdpm: MPI_Init: this libdpm was built for Open MPI [\d.]+, but .* uses Open MPI 9.9.9 ", line)


def test_an_mpi_of_an_unknown_abi_is_refused(site):
    stub = shared_library(site, "libserial.so", "int MPI_Init(void) { return 0; }", "-Wl,--as-needed")
    (site.folder / "serial.c").write_text("int MPI_Init(void); int main(void) { return MPI_Init(); }")
    subprocess.run(["cc", "serial.c", "-o", "serial", stub], cwd=site.folder, check=True)
    line = complaint(site.start(site.folder / "serial", ranks=0))
    assert f"uses an unknown MPI ({stub})" in line and "run the program without it" in line
