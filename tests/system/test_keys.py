"""The effect of each info key on one host. test_hosts.py has those that need several."""
import os
import platform
import re
import subprocess

import pytest

from harness import ROOT, wait_until
from spawner import children, facts, spawn_error, words


@pytest.fixture
def spawn(site):
    return lambda request, **options: site.run(*words(request), **{"ranks": int(site.resilient), **options})


def test_each_program_gets_its_own_folder_and_variables(site, spawn):
    (site.folder / "work").mkdir()
    (site.folder / "keys").write_text("PMIX_WDIR = work\r\nenv=A=from a file\r\n")
    first, second = children(spawn("1 self 'env=A=1 $B\nB=2' ompi_param=my_limit=3 -- $A $B $OMPI_MCA_my_limit"
                                   " + 1 self file=keys -- $A $B"))
    assert (first["A"], first["B"], first["OMPI_MCA_my_limit"], first["folder"]) == ("1 $B", "2", "3", str(site.folder))
    assert (second["A"], second.get("B"), second["folder"]) == ("from a file", None, str(site.folder / "work"))
    assert (first["appnum"], second["appnum"], second["world"]) == ("0", "1", "2")


def test_path_finds_the_command_and_ompi_prefix_goes_first(site, spawn):
    program = site.program("spawner")
    child, = children(spawn(f"1 spawner path=/none:{program.parent} ompi_prefix=/opt/mpi -- child $PATH"))
    assert child["executable"] == str(program)
    assert child["PATH"] == "/opt/mpi/bin:" + site.environment["PATH"]


def test_soft_takes_the_slots_that_running_jobs_leave(site, spawn):
    (site.folder / "hosts").write_text("localhost slots=3\n")
    output = spawn("2 self hostfile=hosts then 2 self hostfile=hosts soft=1:2")
    assert facts(output, "world") == ["2", "2", "1"]


def test_slots_come_back_when_a_job_ends(spawn):
    output = spawn("1 false host=localhost:1 then 1 self host=localhost:1")
    assert "exited with status 1" in spawn_error(output)
    assert output.count("child\thost=") == 1


@pytest.mark.parametrize("keys, cause", [("host=localhost:1", "host leaves room for 1"), ("arch=vax", "key arch"),
                                         ("pernode=true", "pernode"), ("wdir=/none", "(wdir)")])
def test_a_request_that_cannot_be_met_names_its_key_and_the_next_spawn_works(spawn, keys, cause):
    output = spawn(f"2 self {keys} then 1 self arch={platform.machine()} colour=red")
    assert cause in spawn_error(output)
    assert output.count("child\thost=") == 1


def spellings():
    """Each key of the manual, which is made from libdpm's own table, with all of its spellings."""
    manual = (ROOT / "docs/spawn-keys.md").read_text().partition("## Keys for names")[0]
    rows = [re.findall("`(.*?)`", "".join(row.split("|")[1:3])) for row in manual.splitlines() if row.startswith("| `")]
    return {row[0]: row for row in rows}


def errors(output):
    return [line for line in output.splitlines() if line.startswith("spawn error: ")]


def test_a_bad_value_of_any_key_in_any_spelling_names_it(site, spawn):
    bad = {"env": "=1", "ompi_prefix": "a:b", "dpm_output": "/dev/null/logs"}
    # No text is wrong as a folder, which may be on another host.
    keys = [(spelling, bad.get(key, "?!")) for key, row in spellings().items() for spelling in row
            if key not in ("path", "wdir")]
    assert len(keys) > 60
    found = errors(spawn(" then ".join(f"1 self '{key}={value}'" for key, value in keys)))
    assert [re.search(r"the info key ([^ :]+)", error)[1] for error in found] == [key for key, _ in keys]


def test_keys_that_conflict_are_both_named(spawn):
    conflicts = {"host=localhost hosts=localhost": ("host", "hosts"), "wdir=/ PMIX_WDIR=/usr": ("wdir", "PMIX_WDIR"),
                 "map_by=core npernode=1": ("map_by", "npernode"), "ppr=1:node pernode=1": ("ppr", "pernode"),
                 "map_by=node mapper=seq": ("map_by", "mapper"), "map_by=core:PE=1 bind_to=numa": ("map_by", "bind_to"),
                 "timeout=5 + 1 self timeout=6": ("timeout", "5", "6")}
    found = errors(spawn(" then ".join(f"1 self {keys}" for keys in conflicts)))
    assert len(found) == len(conflicts)
    for error, names in zip(found, conflicts.values()):
        assert set(names) <= set(re.findall(r"\w+", error)), error


def test_open_mpi_5_s_spellings_have_the_same_effect(site, spawn):
    (site.folder / "hosts").write_text("localhost slots=2\n")
    output = spawn("3 self soft=1:3 PMIX_HOSTFILE=hosts PMIX_WDIR=/usr PMIX_ENVAR=A=1 PMIX_DISPLAY_MAP=1 -- $A")
    assert [(child["folder"], child["A"]) for child in children(output)] == [("/usr", "1")] * 2
    assert "rank 1 runs" in output


def test_children_are_bound_as_asked_and_otherwise_free(site):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two processors")
    request = words("2 self map_by=hwthread display_map=1 then 1 self bind_to=hwthread:overload-allowed then 1 self")
    output = site.start_command(["taskset", "-c", cpus[0], *site.command(*request, ranks=0)]).succeed()
    first, second, third, free = (set(map(int, text.split())) for text in facts(output, "cpus"))
    assert len(first) == len(second) == len(third) == 1 and first != second
    assert free >= set(cpus)
    assert re.search(rf"rank 1 runs .* bound by hwthread to processors {min(second)}\n", output)


def test_ppr_and_rank_by_follow_the_topology(spawn):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs processors 0 and 1")
    output = spawn("4 self ppr=2:package then 4 self ppr=2:package rank_by=package",
                   env={"HWLOC_SYNTHETIC": "package:2 core:1 pu:1"})
    assert "".join(facts(output, "cpus")) == "0 0 1 1 0 1 0 1 "


def test_open_mpi_knows_which_children_share_a_core(site, spawn):
    if site.mpi_family != "openmpi" or not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs Open MPI, and processors 0 and 1")
    output = spawn("3 self map_by=core bind_to=core:overload-allowed -- neighbours",
                   env={"HWLOC_SYNTHETIC": "package:1 core:2 pu:1"})
    assert facts(output, "on_core") == ["2", "1", "2"]


def test_a_program_without_mpi_starts_and_gives_no_communicator(site, spawn):
    assert "no communicator" in spawn("2 touch ompi_non_mpi=true -- made")
    assert wait_until((site.folder / "made").exists)


@pytest.mark.parametrize("protocol, variable", [("pmi2", "PMI_FD"), ("mvapich", "MPIRUN_PORT"), ("gmpi", "GMPI_PORT")])
def test_the_protocol_key_chooses_what_the_child_is_told(site, spawn, protocol, variable):
    if protocol != "pmi2":
        site.skip_if_thread_sanitized("crashes a shell that loads it without libdpm")
    output = spawn(f"1 sh dpm_protocol={protocol} -- -c 'env >draft; mv draft variables'")
    assert wait_until((site.folder / "variables").exists)
    assert f"\n{variable}=" in "\n" + (site.folder / "variables").read_text()
    assert ("no communicator" in output) == (protocol != "pmi2")


@pytest.mark.parametrize("target, inputs",
                         [("1", ["", "text", ""]), ("0,2", ["text", "", "text"]), ("all", ["text"] * 3)])
def test_input_goes_to_the_chosen_ranks(site, target, inputs):
    job = site.start(*words(f"3 self ompi_stdin_target={target} -- read"), ranks=0, stdin=subprocess.PIPE)
    job.process.communicate(b"text\n", timeout=60)
    assert facts(job.succeed(), "input") == inputs


def test_output_is_tagged_or_goes_to_files(site, spawn):
    job = site.start(*words("2 self dpm_tag_output=yes -- print then 2 self dpm_output=logs -- print"), ranks=0)
    job.succeed()
    job.await_output("[1] output of 1\n")
    job.await_output("[0] error of 0\n")
    assert job.output.count("output of 1") == 1
    files = {path.name.split(".", 1)[1]: path.read_text() for path in (site.folder / "logs").iterdir()}
    assert files == {f"{rank}.{kind[:3]}": f"{kind} of {rank}\n" for rank in (0, 1) for kind in ("output", "error")}


def test_the_initial_error_handler_is_the_key_s(spawn):
    output = spawn("1 self mpi_initial_errhandler=MPI_ERRORS_RETURN then 1 self")
    assert facts(output, "errors_return") == ["1", "0"]


def test_files_are_preloaded_into_the_working_folder(site, spawn):
    (site.folder / "work").mkdir()
    (site.folder / "mesh").write_text("nodes")
    children(spawn("1 self wdir=work ompi_preload_files=mesh"))
    assert [path.read_text() for path in (site.folder / "work").iterdir()] == ["nodes"]


def test_timeout_ends_a_spawn_whose_child_is_stuck(spawn):
    # The timeout also covers the start of the process manager, before which there is no rank to name.
    assert "rank 0" in spawn_error(spawn("1 sleep timeout=3 -- 100"))


def test_a_detached_job_outlives_its_killed_parent(site):
    job = site.start(*words("1 self dpm_detach=true -- stay"), ranks=0)
    job.await_output("rank 0 stays")
    job.process.kill()
    job.wait()
    (site.folder / "go").touch()
    job.await_output("a child goes on")


def test_standby_keeps_the_next_job_parked(spawn):
    output = spawn("1 self dpm_standby=true then 1 self dpm_standby=true", env={"DPM_LOG": "debug"})
    assert output.count("was standing by") == 1


@pytest.mark.parametrize("ranks", [0, 1])
def test_the_universe_has_a_useful_size_in_parents_and_children(site, spawn, ranks):
    output = spawn("1 self", ranks=ranks)
    size = int(re.search(r"universe (\S+)", output)[1])
    assert size >= 1 and int(facts(output, "universe")[0]) >= size

    (site.folder / "hosts").write_text("localhost:7\n")
    output = spawn("9 self soft=1,7", ranks=ranks, env={"DPM_HOSTFILE": "hosts"})
    assert "universe 7" in output and facts(output, "universe") == ["7"]


def test_a_child_in_another_folder_finds_the_same_host_file(site, spawn):
    (site.folder / "hosts").write_text("localhost:4\n")
    output = spawn("1 self wdir=/ -- nest 9 self soft=1:9", env={"DPM_HOSTFILE": "hosts"})
    assert sorted(facts(output, "world")) == ["1", "2", "2"]


def test_a_lone_child_starts_inside_a_batch_job_and_keeps_its_variables(spawn):
    assert facts(spawn("1 self env=SLURM_NODELIST=n1 -- $SLURM_NODELIST"), "SLURM_NODELIST") == ["n1"]


def test_a_child_s_info_env_describes_it(site, spawn):
    first, last = children(spawn("1 self + 3 self soft=1 wdir=/ -- one two"))
    assert (first["info_command"], first["info_maxprocs"]) == (str(site.program("spawner")), "1")
    assert (last["info_argv"], last["info_maxprocs"], last["info_wdir"]) == ("child one two", "3", "/")
    assert (last["info_soft"], last["info_host"]) == ("1:1:1", last["host"])


def test_scope_keys_limit_who_finds_a_name_and_persistence_keeps_it(site):
    publisher = site.start("partners", "scopes", ranks=0)
    publisher.await_output("published")
    site.run("partners", "scopes", "stranger", ranks=0)
    (site.folder / "go").touch()
    publisher.succeed()
    site.run("partners", "scopes", "stranger", ranks=0)


def test_name_keys_pick_a_scope_and_bad_ones_are_named(site):
    site.run("partners", "name_keys", ranks=0)
