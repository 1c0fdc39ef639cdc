"""Reads what programs/spawner.c prints."""
import shlex


def words(request, scenario="spawn"):
    """The program and its arguments for a request in shell syntax."""
    return ["spawner", scenario, *shlex.split(request)]


def children(output):
    """What each child has told of itself, in the order of spawns and ranks."""
    assert " error: " not in output, output
    lines = [line.split("\t")[1:] for line in output.splitlines() if line.startswith("child\t")]
    return [dict(fact.split("=", 1) for fact in line) for line in lines]


def facts(output, name):
    return [child.get(name) for child in children(output)]


def spawn_error(output):
    errors = [line for line in output.splitlines() if line.startswith("spawn error: ")]
    assert len(errors) == 1, output
    return errors[0]
