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
    reference: Source
    # "gain": reference / ours is at least the target. "cost": ours / reference is at most the target.
    # "extra": (ours - reference) * scale is at most the target. "own": ours is at most the target.
    kind: str
    target: Optional[float]
    scale: float = 1
    # What the other MPIs run for the same figure, if they are compared.
    rivals: Optional[Run] = None


@dataclass
class Section:
    name: str
    title: str
    reference: str
    rows: list[Row] = field(default_factory=list)


def over_stock(title: str, unit: str, run: Run, figure: str, gain: Optional[float]) -> Row:
    return Row(title, unit, Source("libdpm", run, figure), Source("stock", run, figure), "gain", gain, rivals=run)


def over_one_job(title: str, program: str, size: int, figure: str, cost: Optional[float], unit: str = "us") -> Row:
    """For a program that measures on open_arena()."""
    merged, world = Run(program, 1, str(size)), Run(program, size, "world")
    return Row(title, unit, Source("libdpm", merged, figure), Source("stock", world, figure), "cost", cost,
               rivals=merged)


def dynamic_calls() -> Section:
    one, four = Run("dynamic", 1, "spawn 1"), Run("dynamic", 1, "spawn 4")
    warm = Run("dynamic", 1, "spawn 1", (("DPM_STANDBY", "1"),))
    latency = Run("traffic", 1, "2 send.8")
    return Section("dynamic", "Dynamic process calls", "stock", [
        over_stock("Spawn of 1 child", "ms", one, "spawn", 7),
        over_stock("The program's first spawn", "ms", one, "first_spawn", 5),
        over_stock("Spawn of 4 children", "ms", four, "spawn", 6),
        Row("Warm spawn of 1 child", "ms", Source("libdpm", warm, "spawn"), Source("stock", one, "spawn"), "gain", 100),
        over_stock("Connect, round trip, disconnect", "us", Run("dynamic", 2, "connect"), "connect", 50),
        over_stock("`MPI_Intercomm_merge`", "us", Run("dynamic", 1, "merge"), "merge", 10),
        over_stock("Parent-child latency, 8 B", "us", latency, "send.8", 15),
    ])


SIZES = {8: "8 B", 1 << 10: "1 KiB", 64 << 10: "64 KiB", 4 << 20: "4 MiB"}


def traffic(name: str, title: str, ranks: int) -> Section:
    send_targets = {8: 1.25, 4 << 20: 1 / 0.9} if ranks == 2 else {}
    rows = [over_one_job(f"Send, {label}", "traffic", ranks, f"send.{size}", send_targets.get(size, 1.5))
            for size, label in SIZES.items()]
    rows.append(over_one_job("Stream of 8 B messages, each", "traffic", ranks, "stream.8", 1.5))
    rows.append(over_one_job("Barrier", "traffic", ranks, "barrier.8", 1.5))
    for pattern in ("strided", "bcast", "allreduce", "alltoall"):
        rows += [over_one_job(f"{pattern.capitalize()}, {label}", "traffic", ranks, f"{pattern}.{size}", 1.5)
                 for size, label in SIZES.items()]
    return Section(name, title, "stock, one job", rows)


def files() -> Section:
    rows = [over_one_job(f"{ranks} ranks, {label}", "files", ranks, f"write_all.{block}", 1.5)
            for ranks in (2, 4)
            for block, label in ((4 << 20, "in one block"), (4 << 10, "in blocks of 4 KiB"), (64, "in blocks of 64 B"))]
    return Section("files", "A collective write of 4 MiB from each rank", "stock, one job", rows)


def windows() -> Section:
    steps = [(f"{access.capitalize()} and flush, {label}", f"{access}.{size}")
             for access in ("put", "get") for size, label in SIZES.items()]
    steps += [("Fetch-and-op and flush", "fetch.8"), ("Put and fence, 8 B", "fence.8")]
    rows = [over_one_job(f"`MPI_Win_{flavor}`: {title}", "one_sided", 2, f"{flavor}.{figure}", 1.5)
            for flavor in ("allocate", "create") for title, figure in steps]
    return Section("windows", "Windows of a parent and a child", "stock, one job", rows)


def overheads() -> Section:
    def beside(title: str, unit: str, run: Run, figure: str, kind: str, target: float) -> Row:
        return Row(title, unit, Source("libdpm", run, figure), Source("stock", run, figure), kind, target)

    world = Run("traffic", 2, "world send.8 stream.8 allreduce.8")
    # Probing networks takes Open MPI 200 ms, whose jitter would hide the difference.
    init = Run("dynamic", 1, "init", (("OMPI_MCA_pml", "ob1"),))
    few, many = (Run("dynamic", 1, f"memory {count}", init.environment) for count in (16, 32))
    return Section("overheads", "What loading libdpm costs", "without", [
        beside("Send on `MPI_COMM_WORLD`, 8 B", "us", world, "send.8", "cost", 1.1),
        beside("Stream on `MPI_COMM_WORLD`, each", "us", world, "stream.8", "cost", 1.1),
        beside("Allreduce on `MPI_COMM_WORLD`, 8 B", "us", world, "allreduce.8", "cost", 1.1),
        beside("`MPI_Init`", "ms", init, "init", "extra", 2),
        beside("A rank that waits for a child", "% of a core", Run("dynamic", 2, "idle"), "idle", "own", 5),
        Row("Resident memory of a parent", "KiB", Source("libdpm", few, "resident"), Source("stock", init, "resident"),
            "extra", 10 << 10),
        Row("Heap with 32 children and with 16, for each", "KiB", Source("libdpm", many, "heap"),
            Source("libdpm", few, "heap"), "extra", 1, scale=1 / 16),
    ])


def scale() -> Section:
    full, tenth = Run("scale", 1, "2 1"), Run("scale", 1, "2 10")
    rows = [Row(title, "us", Source("libdpm", full, figure), Source("libdpm", tenth, figure), "cost", 1.5)
            for title, figure in (("1,000 live communicators, each", "communicators"),
                                  ("100,000 pending receives, each", "pending"),
                                  ("100,000 unexpected messages, each", "unexpected"))]
    spawns = [Source("libdpm", Run("dynamic", 1, f"spawn {count}"), "spawn") for count in (128, 13)]
    rows.append(Row("Spawn of 128 children", "ms", spawns[0], spawns[1], "cost", 1.5 * 128 / 13))
    return Section("scale", "Scale", "a tenth of it", rows)


def sections() -> list[Section]:
    return [
        dynamic_calls(),
        traffic("traffic", "A parent and a child, merged", 2),
        traffic("crowded", "A parent and three children, merged, on two cores", 4),
        files(),
        windows(),
        overheads(),
        scale(),
    ]
