"""dpm run --resilient: its MPI_COMM_WORLD, what it makes of each way that a rank ends, and where its ranks run."""
import os
import re
import signal

import pytest

from harness import TESTS, wait_until
from mpi_header import compile_with
from pythons import python_for

DEATH = re.compile(r"libdpm: in resilient job \w+, (.*)")


@pytest.fixture
def program(site):
    site.skip_if_thread_sanitized("must be preloaded ahead of libdpm, which dpm run does not do")
    return site.program("resilient_world")


def run(site, *words, **options):
    return site.start_command([site.dpm, "run", "--resilient", *words], **options)


def granting(site, *hosts):
    """The variables for an allocation that is a limit."""
    (site.folder / "granted").write_text("\n".join(hosts))
    return {"DPM_HOSTFILE": "granted", "OMPI_MCA_rmaps_base_oversubscribe": "0",
            "PRTE_MCA_rmaps_default_mapping_policy": ""}


def lines(job):
    return sorted(job.succeed().splitlines())


def run_whole(site, *words):
    (site.folder / "input").write_text("text")
    with open(site.folder / "input") as file:
        # Open MPI 5 prints an error for each window that UCX cannot serve.
        return lines(run(site, *words, stdin=file, env={"OMPI_MCA_osc": "^ucx"}))


def whole(sharing, programs):
    """What the scenario of that name prints, by how many ranks share each one's host, and its program."""
    return [f"rank {rank} of {len(sharing)}, {count} on its host, program {number}, input '{'text' * (rank == 0)}'"
            for rank, (count, number) in enumerate(zip(sharing, programs))]


def test_the_world_is_whole(site, program):
    output = run_whole(site, "-n", 2, program, "whole", ":", "-n", 3, program, "whole")
    assert output == whole([5] * 5, [0, 0, 1, 1, 1])
    assert site.temporary_files() == []


@pytest.mark.parametrize("ranks", [1, 40, pytest.param(300, marks=pytest.mark.full)])
def test_ranks_find_each_other(site, program, ranks):
    assert lines(run(site, "-n", ranks, program, "sum")) == [f"{ranks} ranks"]


@pytest.mark.parametrize("interface", ["MPIF_H", "USE_MPI", "USE_MPI_F08"])
def test_fortran_sees_the_world(site, program, interface):
    compile_with(site, "mpifort", f"-D{interface}", TESTS / "system/clients/world.F90", "-o", "world")
    assert lines(run(site, "-n", 2, "./world", ":", "./world")) == [
        f"rank {rank} of 3, program {rank // 2}, sum 3" for rank in range(3)]


def test_mpi4py_sees_the_world(site, program):
    script = ("from mpi4py.MPI import COMM_WORLD as world\nranks = world.gather((world.rank, world.group.size))\n"
              "if ranks: print(ranks)")
    assert lines(run(site, "-n", 3, python_for(site), "-c", script)) == ["[(0, 3), (1, 3), (2, 3)]"]


def test_ranks_built_for_different_mpis_share_a_world(site, program, other):
    output = run_whole(site, "-n", 2, program, "whole", ":", "-n", 2, other.program(program.name), "whole")
    assert output == whole([4] * 4, [0, 0, 1, 1])


def test_ranks_that_force_different_algorithms_are_refused(site, program):
    job = run(site, program, "sum", ":", "env", "DPM_COLLECTIVES=bcast=linear", program, "sum")
    assert job.wait() != 0 and "DPM_COLLECTIVES must be the same on all ranks" in job.output


def test_a_rank_keeps_the_variables_of_its_batch_system(site, program):
    job = run(site, "-n", 2, program, "show", "SLURM_NODELIST", env={"SLURM_NODELIST": "n[1-2]"})
    assert job.succeed().count("n[1-2]") == 2


@pytest.mark.parametrize("how, rank, words", [
    ("kill", 0, "was killed by signal 9 (SIGKILL)"), ("kill", 2, "was killed by signal 9 (SIGKILL)"),
    ("3", 1, "exited with status 3 without finalizing"), ("0", 1, "exited with status 0 without finalizing"),
    ("abort_self", 1, "exited with status 4 without finalizing"), ("finalize", 0, None)])
def test_a_death_is_reported_once_and_the_survivors_give_the_status(site, program, how, rank, words):
    output = run(site, "-n", 4, program, "lose", how, rank).succeed()
    assert "3 survivors" in output
    assert DEATH.findall(output) == ([f'rank {rank} of "{program.name}" {words}'] if words else [])


@pytest.mark.parametrize("wrapper", ["shell", "closes_descriptors"])
def test_a_rank_dies_alone_behind_a_wrapper(site, program, wrapper):
    output = run(site, "-n", 3, site.wrapper(wrapper), program, "lose", "kill", 1).succeed()
    assert "2 survivors" in output and len(DEATH.findall(output)) == 1


@pytest.mark.parametrize("command, deaths", [("false", ['rank 2 of "false" exited with status 1 before MPI_Init']),
                                             ("true", [])])
def test_a_rank_may_end_before_mpi_init(site, program, command, deaths):
    output = run(site, "-n", 2, program, "miss_the_last", ":", command).succeed()
    assert output.count("2 survivors") == 2 and DEATH.findall(output) == deaths


def test_a_rank_that_never_calls_mpi_init_ends_the_job_at_the_timeout(site, program):
    job = run(site, "--start-timeout", 0.3, program, "sum", ":", "sleep", 600)
    assert job.wait() == 1 and "rank 1 did not call MPI_Init" in job.output


def test_with_the_default_handler_a_death_ends_the_job(site, program):
    job = run(site, "-n", 3, program, "keep_the_default_handler")
    assert job.wait() != 0
    assert "MPI_Recv" in job.output and f'rank 0 of "{program.name}" aborted' in job.output
    assert len(DEATH.findall(job.output)) == 1


def test_an_abort_ends_the_job_with_its_code(site, program):
    job = run(site, "-n", 3, program, "lose", "abort", 1)
    assert job.wait() == 42 and "survivors" not in job.output and not DEATH.search(job.output)


def test_a_survivor_that_fails_after_finalize_sets_the_status(site, program):
    assert run(site, "-n", 3, program, "fail_after_finalize").wait() == 5


def test_without_survivors_the_first_death_gives_the_status(site, program):
    job = run(site, "-n", 2, "sh", "-c", "exit 3")
    assert job.wait() == 3 and "dpm: no rank has survived" in job.output


def test_scripts_learn_their_rank(site, program):
    job = run(site, "-n", 2, "sh", "-c", "echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE")
    assert lines(job) == ["0/2", "1/2"]


@pytest.mark.parametrize("option, words", [(["--non-mpi"], "only programs that load libdpm can be resilient"),
                                           (["--protocol", "pmi1"], "dpm_resilient and dpm_protocol conflict")])
def test_an_option_that_does_not_go_with_resilience_is_refused(site, option, words):
    job = run(site, *option, "true")
    assert job.wait() == 1 and words in job.output


@pytest.mark.parametrize("how", ["kill", "finalize"])
def test_a_rank_that_ends_gives_its_slot_back(site, program, how):
    assert "makes 3" in run(site, "-n", 3, program, "refill", how, env=granting(site, "localhost:3")).succeed()


@pytest.mark.parametrize("resilient, key, survivors", [(True, "", 2), (True, "false", 0), (False, "true", 2)])
def test_children_are_resilient_as_their_parent_is_or_as_the_key_says(site, program, resilient, key, survivors):
    site.resilient = resilient
    assert f"{survivors} children survive" in site.run(program, "children", key)


@pytest.mark.parametrize("status", [0, 6])
def test_a_replacement_that_outlives_every_rank_gives_the_status(site, program, status):
    (site.folder / "go").touch()
    job = run(site, "-n", 2, program, "hand_over", status)
    assert job.wait() == status and "the heir is alone" in job.output


def test_children_outlive_a_parent_that_dies_as_its_spawn_returns(site, program):
    # On one processor and with this policy, the parent's helper thread does not run until the parent waits.
    unhurried = ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), "chrt", "--batch", 0]
    assert "the heir is alone" in run(site, "-n", 1, *unhurried, program, "spawn_and_die").succeed()


def test_a_replacement_s_tagged_output_outlasts_its_parents(site, program):
    (site.folder / "go").touch()
    assert "[0] the heir leaves" in run(site, "--tag-output", "-n", 2, program, "hand_over", 0).succeed()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_replacements_end_with_the_launcher(site, program, number):
    job = run(site, "-n", 2, program, "hand_over", 0)
    job.await_output("the heir is alone")
    job.process.send_signal(number)
    assert job.wait() != 0 and wait_until(lambda: not site.processes())


@pytest.fixture
def on_n1(site, hosts):
    site.prefix = hosts.on("n1", [])


def test_the_world_is_whole_on_several_hosts(site, program, on_n1):
    assert run_whole(site, "-H", "n2:2,n1:1", "-n", 3, program, "whole") == whole([2, 2, 1], [0] * 3)


@pytest.mark.full
@pytest.mark.parametrize("how", ["kill", "finalize"])
def test_a_rank_on_another_host_gives_its_slot_back(site, program, on_n1, how):
    output = run(site, "-n", 3, program, "refill", how, env=granting(site, "n2:1", "n3:2")).succeed()
    assert "a replacement on n2 makes 3" in output and len(DEATH.findall(output)) == (how == "kill")


@pytest.mark.full
def test_an_abort_on_another_host_ends_the_job(site, program, on_n1):
    assert run(site, "-H", "n2:1,n3:2", "-n", 3, program, "lose", "abort", 1).wait() == 42


@pytest.mark.full
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_replacements_on_other_hosts_end_with_the_launcher(site, program, on_n1, number):
    job = run(site, "-H", "n2:3", "-n", 2, program, "hand_over", 0)
    job.await_output("the heir is alone")
    job.process.send_signal(number)
    assert job.wait() != 0 and wait_until(lambda: not site.processes())


@pytest.mark.full
def test_a_replacement_outlives_the_host_that_spawned_it_and_gives_the_status(site, program, hosts, on_n1):
    variables = {"TEST_CHILD_HOSTS": "n2", "DPM_LINK_TIMEOUT": "2", "DPM_LOG": "debug"}
    job = run(site, "-H", "n3", program, "hand_over", 6, env=variables)
    job.await_output("the heir is alone")
    hosts.silence("n3")
    job.await_output("the agent on n3:")
    (site.folder / "go").touch()
    assert job.wait() == 6 and "the heir leaves" in job.output
    hosts.close()


@pytest.mark.full
def test_to_a_rank_on_another_host_localhost_is_its_own(site, program, on_n1):
    variables = {**granting(site, "n2:3"), "TEST_CHILD_HOSTS": "localhost"}
    job = run(site, "-n", 3, program, "refill", "kill", env=variables)
    assert "a replacement on n2 makes 3" in job.succeed()


@pytest.mark.parametrize("host", ["localhost", pytest.param("n2", marks=pytest.mark.full)])
def test_an_abort_ends_dependents_but_not_the_children_that_have_disconnected(site, request, program, host):
    if host != "localhost":
        request.getfixturevalue("on_n1")
    job = run(site, "-H", host, site.program("family"), "dynasty")

    def members(roles):
        return {int(pid) for pid in re.findall(f"^(?:{roles}) (\\d+)$", job.output, re.MULTILINE)}
    assert wait_until(lambda: len(members("root|child|grandchild|leaver")) == 5), job.output
    (site.folder / "abort").touch()
    assert wait_until(lambda: not site.processes().keys() & members("root|child|grandchild")), job.output
    (site.folder / "go").touch()
    assert job.wait() != 0 and (site.folder / "left").exists()


def outlive_a_host(hosts, job):
    """The job's last two ranks are on n3. Only their slots come free, but the replacement must go elsewhere."""
    job.await_output("running")
    hosts.silence("n3")
    output = job.succeed()
    assert sorted(death.split()[1] for death in DEATH.findall(output)) == ["2", "3"]
    assert "a replacement on n1 makes 3" in output
    assert wait_until(lambda: not any("outlive_a_host" in words for words in hosts.site.processes().values()))
    hosts.close()  # the launcher's own daemon may wait there for the network to come back


@pytest.mark.full
def test_a_host_that_vanishes_is_the_death_of_its_ranks(site, program, hosts, on_n1):
    words = ["--oversubscribe", "-H", "n1:1,n2:1,n3:2", "-n", 4, program, "outlive_a_host", 2]
    outlive_a_host(hosts, run(site, *words, env={"DPM_LINK_TIMEOUT": "2"}))


@pytest.mark.full
def test_under_slurm_the_world_is_whole_and_loses_a_rank(site, program, slurm):
    site.prefix = slurm.hosts.on("n1", ["salloc", "--quiet", "-N3", "-n6"])
    assert run_whole(site, "-n", 5, program, "whole") == whole([2, 2, 2, 2, 1], [0] * 5)
    job = run(site, "-n", 6, program, "refill", "kill", env=granting(site, "n1:2", "n2:2", "n3:2"))
    assert "a replacement on n1 makes 6" in job.succeed()
    assert wait_until(slurm.is_idle, 10)


@pytest.mark.full
def test_under_slurm_a_node_may_vanish(site, program, slurm):
    site.prefix = slurm.hosts.on("n1", ["salloc", "--quiet", "--no-kill", "-N3", "-n6"])
    words = ["--oversubscribe", "-H", "n1:1,n2:1,n3:2", "-n", 4, program, "outlive_a_host", 2]
    outlive_a_host(slurm.hosts, run(site, *words, env={"DPM_LINK_TIMEOUT": "2"}))
