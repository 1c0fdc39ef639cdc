"""What is measured, and the target for each figure."""
from dataclasses import dataclass, field
from typing import Optional


@dataclass(frozen=True)
class Run:
    """One job of a program in this folder."""
    program: str
    ranks: int
    arguments: str
    environment: tuple[tuple[str, str], ...] = ()
    # How many times longer than the others it may take.
    patience: float = 1


@dataclass(frozen=True)
class Source:
    """A figure that a run prints on a setup."""
    setup: str
    run: Run
    figure: str


@dataclass
class Row:
    """libdpm's figure against a reference. Smaller figures are better."""
    title: str
    unit: str
    ours: Source
    reference: Optional[Source]
    # "gain": reference / ours is at least the target. "cost": ours / reference is at most the target.
    # "extra": (ours - reference) * scale is at most the target. "own": ours is at most the target.
    # "count": ours is at least the target.
    kind: str
    target: Optional[float]
    scale: float = 1
    # What the other MPIs run for the same figure, if they are compared.
    rivals: Optional[Run] = None
    # For a difference that is smaller than the noise: how many more turns its two jobs take in each round.
    turns: int = 0


@dataclass
class Section:
    name: str
    title: str
    # The heading of the references' column, if there is one.
    reference: Optional[str]
    rows: list[Row] = field(default_factory=list)


def beside(run: Run, figure: str) -> tuple[Source, Source]:
    return Source("libdpm", run, figure), Source("stock", run, figure)


def over_stock(title: str, unit: str, run: Run, figure: str, gain: Optional[float]) -> Row:
    return Row(title, unit, *beside(run, figure), "gain", gain, rivals=run)


def over_one_job(title: str, program: str, size: int, figure: str, cost: Optional[float], unit: str = "us") -> Row:
    """For a program that measures on open_arena()."""
    merged, world = Run(program, 1, str(size)), Run(program, size, "world")
    return Row(title, unit, Source("libdpm", merged, figure), Source("stock", world, figure), "cost", cost,
               rivals=merged)


def paired(title: str, run: Run, figure: str, cost: float) -> Row:
    """For a program that measures both with compare()."""
    return Row(title, "us", Source("libdpm", run, figure), Source("libdpm", run, f"host.{figure}"), "cost", cost)


def dynamic_calls() -> Section:
    one, four = Run("dynamic", 1, "spawn 1"), Run("dynamic", 1, "spawn 4")
    warm = Run("dynamic", 1, "spawn 1", (("DPM_STANDBY", "1"),))
    latency = Run("traffic", 1, "2 send.4 send.4194304")
    return Section("dynamic", "Dynamic process calls", "stock", [
        over_stock("Spawn of 1 child", "ms", one, "spawn", 12),
        over_stock("The program's first spawn", "ms", one, "first_spawn", 5),
        over_stock("Spawn of 4 children", "ms", four, "spawn", 8),
        Row("Warm spawn of 1 child", "ms", Source("libdpm", warm, "spawn"), Source("stock", one, "spawn"), "gain", 100),
        over_stock("Connect, round trip, disconnect", "us", Run("dynamic", 2, "connect"), "connect", 50),
        over_stock("`MPI_Intercomm_merge`", "us", Run("dynamic", 1, "merge"), "merge", 10),
        over_stock("Parent-child latency, 4 B", "us", latency, "send.4", 15),
        over_stock("Parent-child send, 4 MiB", "us", latency, "send.4194304", None),
    ])


SIZES = {8: "8 B", 1 << 10: "1 KiB", 64 << 10: "64 KiB", 4 << 20: "4 MiB"}


def threads() -> Section:
    one = Source("libdpm", Run("threads", 2, "1"), "message")
    return Section("threads", "Streams of 8 B messages, each on its own communicator", "one stream", [
        Row("Two threads in each of two ranks", "us", Source("libdpm", Run("threads", 2, "2"), "message"), one, "gain",
            1.7, turns=2),
        Row("For comparison, two pairs of ranks, which share no lock", "us",
            Source("libdpm", Run("threads", 4, "1"), "message"), one, "gain", None, turns=2)])


def files() -> Section:
    rows = [over_one_job(f"{ranks} ranks, {label}", "files", ranks, f"write_all.{block}", 1.5)
            for ranks in (2, 4)
            for block, label in ((4 << 20, "in one block"), (4 << 10, "in blocks of 4 KiB"), (64, "in blocks of 64 B"))]
    return Section("files", "A collective write of 4 MiB from each rank", "stock, one job", rows)


def windows() -> Section:
    steps = [(f"{access.capitalize()} and flush, {label}", f"{access}.{size}")
             for access in ("put", "get") for size, label in SIZES.items()]
    steps += [("Fetch-and-op and flush", "fetch.8"), ("Put and fence, 8 B", "fence.8")]
    # Open MPI is fastest on its own memory with the component that can do nothing else.
    runs = {"allocate": Run("one_sided", 2, "paired allocate", (("OMPI_MCA_osc", "sm"),)),
            "create": Run("one_sided", 2, "paired create")}
    rows = [paired(f"`MPI_Win_{flavor}`: {title}", run, f"{flavor}.{figure}", 1.1)
            for flavor, run in runs.items() for title, figure in steps]
    return Section("windows", "Windows on a merged communicator of two ranks", "`MPI_COMM_WORLD`", rows)


def overheads() -> Section:
    world = Run("passing", 2, "")
    # Probing networks takes Open MPI 200 ms, whose jitter would hide the difference.
    init = Run("dynamic", 1, "init", (("OMPI_MCA_pml", "ob1"),))
    # The first 64 children have a link to their parent, to watch it.
    few, many = (Run("dynamic", 1, f"memory {count}", init.environment) for count in (64, 80))
    return Section("overheads", "What loading libdpm costs", "without", [
        paired("Send on `MPI_COMM_WORLD`, 8 B", world, "send", 1.1),
        paired("Stream on `MPI_COMM_WORLD`, each", world, "stream", 1.1),
        paired("Allreduce on `MPI_COMM_WORLD`, 8 B", world, "allreduce", 1.1),
        Row("`MPI_Init`", "ms", *beside(init, "init"), "extra", 2, turns=20),
        Row("A rank that waits for a child", "% of a core", *beside(Run("dynamic", 2, "idle"), "idle"), "own", 5),
        Row("Resident memory of a parent of 64", "KiB", Source("libdpm", few, "resident"),
            Source("stock", init, "resident"), "extra", 10 << 10),
        Row("Its heap with 80 children and with 64, for each", "KiB", Source("libdpm", many, "heap"),
            Source("libdpm", few, "heap"), "extra", 1, scale=1 / 16),
    ])


def mixed_waits() -> Section:
    rows = [paired(f"`MPI_{call.capitalize()}`, {label}", Run("mixed_wait", 2, ""), f"{call}.{figure}", 1.2)
            for call in ("waitany", "waitsome", "waitall", "testany", "testsome", "testall")
            for figure, label in (("small", "8 B"), ("strided", "4 MiB, strided"))]
    return Section("mixed", "A message on `MPI_COMM_WORLD`, in one array with a spanning receive", "with a native one",
                   rows)


def user_operations() -> Section:
    many, few = (Source("libdpm", Run("user_reduction", 1, str(ranks)), "buffers") for ranks in (16, 4))
    return Section("user_operations", "`MPI_Iallreduce` with a user's operation", "4 ranks", [
        Row("Heap on a rank of 16", "operands of 4 MiB", many, few, "cost", 1.1)])


def farm_run(arguments: str) -> Run:
    return Run("farm", 1, arguments, patience=5)


def farm_latency() -> Section:
    return Section("farm_latency", "A manager of 500 workers, each a job", "with one worker", [
        paired("Latency to one while the others are idle", farm_run("latency 500"), "latency", 1.2)])


def farm() -> Section:
    def row(title: str, unit: str, arguments: str, figure: str, target: float, kind: str = "own") -> Row:
        return Row(title, unit, Source("libdpm", farm_run(arguments), figure), None, kind, target)

    return Section("farm", "What workers cost their manager", None, [
        row("Processor time of 100 idle workers", "% of a core", "latency 500", "idle", 5),
        row("Descriptors for each of 500", "", "latency 500", "descriptors", 1),
        row("Shared memory touched for each", "KiB", "latency 500", "touched", 256),
        row("`/dev/shm` for each", "KiB", "latency 500", "dev_shm", 0),
        row("Workers under `ulimit -n 1024`", "", "capacity 0", "workers", 900, "count"),
        row("Heap left by each of 500 spawns", "B", "churn 500", "heap_per_spawn", 64),
        row("Heap left by each of 20,000 connections", "B", "churn 500", "heap_per_connection", 4),
        row("Descriptors left by them all", "", "churn 500", "descriptors_left", 0),
        *(row(f"Growth of a sleeping receiver in a flood of {label} messages", "MiB", f"flood {size}", "growth", 32)
          for size, label in ((8, "8 B"), (1 << 10, "1 KiB"), (16 << 10, "16 KiB"), (64 << 10, "64 KiB"))),
    ])


def scale() -> Section:
    full, tenth = Run("scale", 1, "2 1"), Run("scale", 1, "2 10")
    rows = [Row(title, "us", Source("libdpm", full, figure), Source("libdpm", tenth, figure), "cost", 1.5)
            for title, figure in (("1,000 live communicators, each", "communicators"),
                                  ("100,000 pending receives, each", "pending"),
                                  ("100,000 unexpected messages, each", "unexpected"))]
    spawns = [Source("libdpm", Run("dynamic", 1, f"spawn {count}"), "spawn") for count in (128, 13)]
    rows.append(Row("Spawn of 128 children", "ms", spawns[0], spawns[1], "cost", 1.5 * 128 / 13))
    launches = [Source("pml ob1", Run("dynamic", count, "init"), "init") for count in (128, 13)]
    rows.append(Row("For comparison, `MPI_Init` of 128 under `mpiexec` alone", "ms", launches[0], launches[1],
                    "cost", None))
    return Section("scale", "Scale", "a tenth of it", rows)


def failures() -> Section:
    rows = [Row(title, "ms", Source("libdpm", Run("failures", 1, ""), figure), None, "own", target)
            for title, figure, target in (
                ("A child exits before `MPI_Init`: from the spawn's start to its error", "exit_before_init", 1000),
                ("A peer is killed: until a barrier fails", "killed_peer", 1000),
                ("A server is killed: until a waiting client fails", "killed_server", 1000),
                ("A parent is killed: until its child is gone", "orphan", 2000))]
    return Section("failures", "Failures, the slowest of five", None, rows)


def sections() -> list[Section]:
    return [
        dynamic_calls(),
        threads(),
        files(),
        windows(),
        overheads(),
        mixed_waits(),
        user_operations(),
        farm_latency(),
        farm(),
        scale(),
        failures(),
    ]
