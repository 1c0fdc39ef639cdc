"""Turns measured values into a table and a plot."""
from pathlib import Path
from typing import Callable, Optional

from matplotlib import pyplot

from figures import Row, Section, Source

Values = Callable[[Source], Optional[float]]


def number(value: Optional[float]) -> str:
    if value is None:
        return "fails"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def outcome(row: Row, value_of: Values) -> Optional[float]:
    ours = value_of(row.ours)
    if row.kind in ("own", "count") or row.reference is None or ours is None:
        return ours
    reference = value_of(row.reference)
    if reference is None:
        return None
    return {"gain": reference / ours, "cost": ours / reference, "extra": (ours - reference) * row.scale}[row.kind]


def is_met(row: Row, result: Optional[float]) -> bool:
    if result is None or row.target is None:
        return result is not None
    return result >= row.target if row.kind in ("gain", "count") else result <= row.target


def table(section: Section, rivals: list[str], value_of: Values) -> str:
    wording = {"gain": "{}x faster", "cost": "{}x the time", "extra": "{} more", "own": "{}", "count": "{}"}
    shown = [name for name in rivals if name != section.reference and any(row.rivals for row in section.rows)]
    comparison = [section.reference, "Result"] if section.reference else []
    lines = [["Figure", "Unit", "libdpm", *comparison, "Target", *shown]]
    lines.append(["---", "---", *["---:"] * (len(lines[0]) - 2)])
    for row in section.rows:
        result = outcome(row, value_of)
        target = "" if row.target is None else number(row.target) + ("" if is_met(row, result) else " **missed**")
        others = [number(value_of(Source(name, row.rivals, row.ours.figure))) if row.rivals else "" for name in shown]
        verdict = "" if result is None else wording[row.kind].format(number(result))
        comparison = [number(value_of(row.reference)), verdict] if row.reference else []
        lines.append([row.title, row.unit, number(value_of(row.ours)), *comparison, target, *others])
    return f"### {section.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(rows: list[Row], rivals: list[str], value_of: Values, path: Path) -> None:
    """One panel for each row: libdpm beside the other MPIs."""
    columns = 3
    page, panels = pyplot.subplots(-(-len(rows) // columns), columns, figsize=(11, 2.1 * -(-len(rows) // columns)),
                                   squeeze=False, layout="constrained")
    for panel in panels.flat[len(rows):]:
        panel.set_visible(False)
    for row, panel in zip(rows, panels.flat):
        assert row.rivals
        names = ["libdpm", *rivals]
        values = [value_of(Source(name, row.rivals, row.ours.figure)) for name in names]
        bars = panel.barh(names, [value or 0 for value in values], color=["#1b6ca8"] + ["#b0b7bd"] * len(rivals))
        panel.bar_label(bars, [number(value) for value in values], padding=3, fontsize=8)
        panel.set_title(f"{row.title.replace('`', '')} ({row.unit})", fontsize=9, loc="left")
        panel.invert_yaxis()
        panel.margins(x=0.2)
        panel.set_xticks([])
        panel.tick_params(labelsize=8, length=0)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    page.savefig(path, dpi=90)
