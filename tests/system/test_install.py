"""libdpm as its users get it: installed outside the checkout, from a build, a package or a git URL."""
import os
import re
import shutil
import subprocess

import pytest

from harness import ROOT, TESTS
from mpi_header import compile_with
from spawner import facts, words

BUILD_DEADLINE = 1800
DEMO = "share/doc/libdpm/examples/demo.c"


@pytest.fixture
def run(site):
    if site.sanitize:
        pytest.skip("a sanitized build is not for installing")
    # Conda's compiler wrappers name a compiler that does not come with them.
    site.environment.update(OMPI_CC="cc", MPICH_CC="cc")
    return lambda *command, **options: site.start_command(command, **options).succeed(BUILD_DEADLINE)


@pytest.fixture
def prefix(site, run):
    """An installed tree that has been moved."""
    run("cmake", "--install", site.build, "--prefix", "first")
    return (site.folder / "first").rename(site.folder / "moved")


def check_demo(run, *command):
    """The native MPI's own spawn would give the same result, so this also looks for libdpm's trace."""
    output = run(*command, env={"DPM_LOG": "debug"})
    assert "3.14159" in output and "spawning" in output, output


def build_consumer(run, folder, *options, **settings):
    run("cmake", "-S", TESTS / "system/consumer", "-B", folder, "-GNinja", *options, **settings)
    run("cmake", "--build", folder, **settings)
    return folder / "demo"


def with_ccache(base):
    """Lets a build under that folder use what a build elsewhere has compiled."""
    if not shutil.which("ccache"):
        return {}
    return {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(base), "CCACHE_NOHASHDIR": "1"}


def test_a_moved_tree_serves_preloading_and_pkg_config(site, run, prefix):
    for binary in ("bin/dpm", "lib/libdpm.so", "lib/libdpm-core.so", "libexec/dpm/native.so"):
        assert str(site.build) not in run("readelf", "--dynamic", prefix / binary)
    assert re.fullmatch(r"libdpm\.so(\.\d+){3}", (prefix / "lib/libdpm.so").resolve().name)

    compile_with(site, "mpicc", prefix / DEMO, "-o", "plain", "-lm")
    check_demo(run, prefix / "bin/dpm", "run", "./plain")

    flags = run("pkg-config", "--cflags", "--libs", "dpm", env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")})
    run("cc", "-include", "dpm.h", prefix / DEMO, "-o", "linked", *flags.split(), "-lm")
    check_demo(run, site.mpiexec, "-n", 1, "./linked")


@pytest.mark.full
def test_find_package_links_libdpm_ahead_of_the_mpi(site, run, prefix):
    demo = build_consumer(run, site.folder / "consumer", f"-Ddpm_ROOT={prefix}", f"-DSOURCE={prefix / DEMO}")
    check_demo(run, demo)


@pytest.mark.full
def test_find_package_refuses_a_project_of_the_other_mpi(site, other, prefix):
    job = site.start_command(["cmake", "-S", TESTS / "system/consumer", "-B", "consumer", f"-Ddpm_ROOT={prefix}",
                              f"-DMPI_C_COMPILER={other.mpicc}", f"-DSOURCE={prefix / DEMO}"])
    assert job.wait() != 0
    assert f"built for {site.mpi_family}, but the project uses another MPI" in " ".join(job.output.split())


@pytest.mark.full
def test_the_manual_pages_and_completion_know_every_command_and_setting(run, prefix):
    def complete(*line):
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _dpm "$1" "${@: -1}"; echo "${COMPREPLY[@]}"'
        return run("bash", "-c", script, prefix / "share/bash-completion/completions/dpm", prefix / "bin/dpm", *line)

    def page(name):
        text = run("man", "--warnings", "--manpath", prefix / "share/man", name)
        assert "warning" not in text
        return text

    described = page("dpm").partition("COMMANDS")[2].partition("EXIT STATUS")[0]
    assert set(complete("").split()) == set(re.findall(r"^ {7}([a-z]+) ", described, re.MULTILINE))
    assert complete("ex") == "exec\n"
    assert complete("run", "--map") == "--map-by\n"
    settings = re.findall(r'"(DPM_\w+)"', (ROOT / "rte/base/settings.hpp").read_text())
    assert set(settings) == set(re.findall(r"DPM_\w+", page("libdpm")))


@pytest.fixture
def system(site, run):
    """Runs commands as on a machine of their own: what they write to the system's folders vanishes afterwards."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("making a mount namespace needs root")
    script = """mkdir changes; mount -t tmpfs changes changes; cd changes
        for top in usr etc var; do
          mkdir $top $top.work; mount -t overlay -o lowerdir=/$top,upperdir=$top,workdir=$top.work overlay /$top
        done; echo; exec cat"""
    with subprocess.Popen(["unshare", "--mount", "sh", "-ec", script], cwd=site.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"\n"
        enter = "nsenter", "--target", holder.pid, "--mount", "env", "--chdir", site.folder
        yield lambda *command, **options: run(*enter, *command, **options)


@pytest.mark.full
def test_the_debian_packages_work_side_by_side(site, other, run, system):
    if not site.has_debians_mpi:
        pytest.skip("packages are for Debian's MPIs")
    for build in (site, other):
        run("cpack", "--config", build.build / "CPackConfig.cmake", "-B", "packages")
    packages = list((site.folder / "packages").glob("*.deb"))
    system("dpkg", "--install", *packages)
    assert len(packages) == 2 and system("dpm", "--version").endswith("for openmpi\n")

    tree = f"/usr/lib/dpm/{site.mpi_family}"
    system(site.mpicc, f"{tree}/{DEMO}", "-o", "plain", "-lm")
    check_demo(system, f"dpm.{site.mpi_family}", "run", "./plain")
    flags = system("pkg-config", "--cflags", "--libs", f"dpm-{site.mpi_family}")
    system("cc", f"{tree}/{DEMO}", "-o", "linked", *flags.split(), "-lm")
    check_demo(system, "./linked")

    program, *arguments = words(f"1 {other.program('spawner')} personality={other.mpi_family} -- child $LD_PRELOAD")
    output = system("env", f"LD_PRELOAD=libdpm-{site.mpi_family}.so", site.program(program), *arguments)
    assert facts(output, "mpi") == [other.mpi_family]
    assert facts(output, "LD_PRELOAD")[0].startswith(f"/usr/lib/dpm/{other.mpi_family}/")

    system("dpkg", "--remove", f"libdpm-{other.mpi_family}")
    assert system("dpm", "--version").endswith(f"for {site.mpi_family}\n")
    check_demo(system, build_consumer(system, site.folder / "consumer", f"-DSOURCE={tree}/{DEMO}"))
    system("dpkg", "--remove", f"libdpm-{site.mpi_family}")
    assert system("find", "changes/usr", "-name", "*dpm*") == ""


@pytest.fixture
def commit():
    head = subprocess.run(["git", "-C", ROOT, "rev-parse", "HEAD"], capture_output=True, text=True)
    if head.returncode != 0:
        pytest.skip("needs a git checkout")
    return head.stdout.strip()


@pytest.mark.full
def test_a_clone_installs_as_the_manual_says(site, run, commit):
    if not site.has_debians_mpi:
        pytest.skip("the presets are for Debian's MPIs")
    clone = site.folder / "clone"
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    run("git", "-C", clone, "checkout", "--quiet", commit)
    script = re.search(r"## From source\n.*?```sh\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)[1]
    script = script.replace("openmpi", site.mpi_family).replace("~", str(site.folder))
    run("sh", "-ec", script, cwd=clone, env=with_ccache(clone))
    shutil.rmtree(clone)
    prefix = site.folder / ".local/dpm" / site.mpi_family
    run(site.mpicc, prefix / DEMO, "-o", "plain", "-lm")
    check_demo(run, prefix / "bin/dpm", "run", "./plain")


@pytest.mark.full
def test_fetch_content_builds_libdpm_for_the_project_s_mpi(site, run, commit):
    demo = build_consumer(run, site.folder / "consumer", f"-DREPOSITORY={ROOT.as_uri()}", f"-DCOMMIT={commit}",
                          f"-DMPI_C_COMPILER={site.mpicc}", f"-DSOURCE={ROOT / 'examples/demo.c'}",
                          env=with_ccache(site.folder))
    assert f"mpiexec={site.mpiexec}\n" in (demo.parent / "_deps/dpm-build/libexec/dpm/native-mpi").read_text()
    check_demo(run, demo)
