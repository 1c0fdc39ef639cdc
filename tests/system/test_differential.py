"""Random programs give the same results on a spanning communicator as on a native one. See docs/testing.md."""
import re

import pytest

from harness import ROOT

# Or Open MPI's waits would take a time slice each, whenever something else runs.
YIELD = {"OMPI_MCA_mpi_yield_when_idle": "1"}


def compare(site, first_seed, count, ranks, seconds):
    """In a resilient job both communicators are libdpm's, so what its ranks saw is also compared with a native run."""
    def digests():
        output = site.run("differential", first_seed, count, ranks=ranks, seconds=seconds, env={**YIELD, "DIGEST": "1"})
        assert f"{count} programs" in output
        return sorted(re.findall(r"rank \d+ saw \w+", output))
    seen = digests()
    if site.resilient:
        site.resilient = False
        assert len(seen) == ranks and seen == digests()


@pytest.mark.parametrize("ranks, count", [(2, 150), (3, 80), (5, 40)])
def test_random_programs_behave_as_on_the_native_mpi(site, ranks, count):
    compare(site, 1000 * ranks, count // 2 if site.resilient else count, ranks, seconds=240)


def test_random_programs_behave_in_a_resilient_job_as_on_the_native_mpi(site):
    site.skip_if_thread_sanitized("must be preloaded ahead of libdpm, which dpm run does not do")
    site.resilient = True
    compare(site, 7000, 15, 3, seconds=240)


@pytest.mark.full
@pytest.mark.parametrize("ranks, count", [(2, 1500), (3, 600), (4, 400), (6, 200), (9, 100)])
def test_many_random_programs_behave_as_on_the_native_mpi(site, ranks, count):
    compare(site, 100_000 * ranks, count, ranks, seconds=600)


def forced_settings():
    """Values of DPM_COLLECTIVES that together force every algorithm in the docs' table."""
    rows = re.findall(r"^\| `(\w+)` \| `MPI_.* \| (.*) \|$", (ROOT / "docs/collectives.md").read_text(), re.MULTILINE)
    families = {family: names.replace("`", "").split() for family, names in rows}
    return [", ".join(f"{family}={names[turn % len(names)]}" for family, names in families.items())
            for turn in range(max(map(len, families.values())))]


@pytest.mark.parametrize("turn", range(len(forced_settings())))
@pytest.mark.parametrize("places, count", [("n1 n1 n2 n2", 6),
                                           pytest.param("n1 n1 n2 n2", 40, marks=pytest.mark.full),
                                           pytest.param("n1 n1 n1 n2 n3 n3 n3", 20, marks=pytest.mark.full)])
def test_each_algorithm_gives_the_native_mpi_s_results(hosts, places, count, turn):
    setting, over = forced_settings()[turn], places.split()
    steps = "barrier bcast gather gather_varied scatter alltoall reduce reduce_scatter".split()
    # A split mixes the hosts' ranks.
    steps += ["split"] if count > 10 else []
    # With its device's collectives, MPICH 4.0 gets some reductions wrong on several hosts, and differently in each run.
    # Open MPI 5.0's han, which serves several hosts, gathers other data than its other components do.
    reference = {"MPIR_CVAR_DEVICE_COLLECTIVES": "none", "OMPI_MCA_coll": "^han"}
    settings = {"DPM_COLLECTIVES": setting, "DPM_LOG": "debug", **reference, **YIELD}
    variables = [f"{name}={value}" for name, value in settings.items()]
    command = hosts.site.command("differential", 1000 * turn + count, count, *steps, ranks=len(over), over=over)
    after_env = command.index("env") + 1
    command[after_env:after_env] = variables
    output = hosts.site.start_command(hosts.on("n1", command), env={"DPM_COLLECTIVES": setting}).succeed(240)
    assert f"ranks={len(over)}, hosts={len(set(over))}, {setting}\n" in output and f"{count} programs" in output


@pytest.mark.parametrize("fault, symptom", [("buffer", "message has hash"), ("status", "status has source, tag"),
                                            ("class", "has error class")])
@pytest.mark.native_world
def test_a_fault_put_in_on_purpose_is_caught(site, fault, symptom):
    command = site.command("differential", 1, 30, ranks=2)
    faulty = f"{site.program('libdifferential_fault.so')}:{site.library}"
    command = [str(word).replace(str(site.library), faulty) for word in command]
    job = site.start_command(command, env={"FAULT": fault, **YIELD})
    assert job.wait() != 0
    assert "FAIL seed" in job.output and symptom in job.output
