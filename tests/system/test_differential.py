"""Random programs give the same results on a spanning communicator as on the host's. See docs/testing.md."""
import pytest

# Or Open MPI's waits would take a time slice each, whenever something else runs.
YIELD = {"OMPI_MCA_mpi_yield_when_idle": "1"}


def compare(site, first_seed, count, ranks, seconds):
    assert f"{count} programs" in site.run("differential", first_seed, count, ranks=ranks, seconds=seconds, env=YIELD)


@pytest.mark.parametrize("ranks, count", [(2, 150), (3, 80), (5, 40)])
def test_random_programs_behave_as_on_the_host(site, ranks, count):
    compare(site, 1000 * ranks, count, ranks, seconds=240)


@pytest.mark.full
@pytest.mark.parametrize("ranks, count", [(2, 1500), (3, 600), (4, 400), (6, 200), (9, 100)])
def test_many_random_programs_behave_as_on_the_host(site, ranks, count):
    compare(site, 100_000 * ranks, count, ranks, seconds=600)


@pytest.mark.parametrize("fault, symptom", [("buffer", "message has hash"), ("status", "status has source, tag"),
                                            ("class", "has error class")])
def test_a_fault_put_in_on_purpose_is_caught(site, fault, symptom):
    command = site.command("differential", 1, 30, ranks=2)
    faulty = f"{site.program('libdifferential_fault.so')}:{site.library}"
    command = [str(word).replace(str(site.library), faulty) for word in command]
    job = site.start_command(command, env={"FAULT": fault, **YIELD})
    assert job.wait() != 0
    assert "FAIL seed" in job.output and symptom in job.output
