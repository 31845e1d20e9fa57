"""How strong and how consistent the effects are, and what the logit lens reads in them."""

import re

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stylescope.report import drawing, theme
from stylescope.report.drawing import column, grouped, select
from stylescope.report.sweep_view import View, captions
from stylescope.results import Table

MOST_ROWS = 40
_SPACES = {"residual": "Residual stream, last block", "logits": "First-token logits"}
_WHITE_SPACE = {" ": "␣", "\n": "↵", "\t": "⇥"}
_RHO = "Centred ρ is 1 if every task is pushed the same way and as far, and 0 if the pushes cancel."


def token(text: str) -> str:
    """A token with its white space made visible."""
    return re.sub(r"\s", lambda space: _WHITE_SPACE.get(space[0], ascii(space[0])[1:-1]), text) or "∅"


def strength(view: View) -> None:
    """The controls share one line."""
    wordings = [row for row in view.rows if row["strength"] is not None]
    shown = sorted(wordings, key=lambda row: -row["strength"])[:MOST_ROWS]
    if not shown:
        return
    controls = column(select(view.tables.get("strengths") or view.tables["wordings"], cluster="placebo"), "strength")
    scope = "the words of whole replies" if view.whole_replies else "a reply's first token"
    note = f"How far each wording moves {scope}, with 95% intervals. Filled markers have an effect."
    note += f" The {len(shown)} strongest of {len(wordings)} are shown." if len(shown) < len(wordings) else ""
    active = [row for row in shown if row["effect"] == "effect"]
    title = (
        f"“{view.short[active[0]['style']]}” has the strongest effect" if active else "No wording has a clear effect"
    )
    with view.figure("strength", title, (8.5, 1.3 + 0.2 * len(shown)), note, view.whole_replies) as fig:
        ax = fig.subplots()
        drawing.name_rows([ax], [*(view.short[row["style"]] for row in shown), f"{len(controls)} {view.control}s"], 48)
        for y, row in enumerate(shown):
            drawing.estimate(ax, y, row, "strength", view.look_of[row["style"]], hollow=row["effect"] != "effect")
        ax.plot(controls, [len(shown)] * len(controls), **view.looks["placebo"].points)
        least = view.summary["thresholds"]["effect"]
        ax.axvspan(0, least, color="#f0f2f4", lw=0, zorder=-1)
        ax.set(xlabel=f"Strength (1 is a typical {view.control}; shaded up to {least:g})", xlim=(0, None))


def consistency(view: View) -> None:
    shown = view.strongest(MOST_ROWS)
    rows = [row for row in select(view.tables["consistency"], level="cluster", category=None) if row["name"] in shown]
    names = [row["name"] for row in sorted(select(rows, space="residual"), key=lambda row: -(row["rho"] or 0))]
    title = "Which style prompts push the last token the same way on every task"
    with view.figure("consistency", title, (8.5, 1.4 + 0.26 * len(names)), _RHO + view.left_out(shown)) as fig:
        _rho_panels(fig, view, rows, "name", {name: view.names[name] for name in names})


def consistency_by_category(view: View) -> None:
    focus = view.summary["focus_cluster"]
    counts = {row["name"]: row["n_tasks"] for row in view.summary["categories"][:MOST_ROWS]}
    names = {name: f"{cut} ({counts[name]})" for name, cut in captions({name: name for name in counts}, 24).items()}
    rows = [row for row in select(view.tables["consistency"], level="cluster", name=focus) if row["category"] in names]
    if len(names) < 2 or not rows:
        return
    title = f"How evenly “{view.names[focus]}” pushes the last token, by kind of task"
    note = f"{_RHO} Task counts are in brackets."
    with view.figure("consistency_by_category", title, (8.5, 1.4 + 0.3 * len(names)), note) as fig:
        _rho_panels(fig, view, rows, "category", names)


def lens(view: View) -> None:
    shown, left_out = view.strongest_wordings(MOST_ROWS)
    rows = [row for row in view.rows if row["style"] in shown and row["lens_tokens"]]
    if not rows:
        return
    note = (
        f"Logit lens: the tokens that each wording's mean effect at block {view.summary['lens_block']} raises most, "
        f"strongest first. ␣ is a space.{left_out}"
    )
    title = "What the style prompts say in the model's own tokens"
    with view.figure("lens", title, (10, 0.3 + 0.31 * len(rows)), note) as fig:
        ax = fig.subplots()
        ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xticks=[])
        ax.set_yticks(range(len(rows)), [view.short[row["style"]] for row in rows])
        ax.tick_params(length=0, labelsize=9.5)
        ax.spines[:].set_visible(False)
        theme.settle(fig)
        gap = 0.11 * fig.dpi / ax.bbox.width
        for y, row in enumerate(rows):
            look, x = view.looks[row["cluster"]], 2.4 * gap
            ax.plot(0.8 * gap, y, **look.points)
            for text in row["lens_tokens"]:
                box = {"boxstyle": "round,pad=0.25", "fc": look.colour, "alpha": 0.14, "lw": 0}
                chip = ax.text(x, y, theme.label(token(text), 20), size=8.5, va="center_baseline", bbox=box)
                x += chip.get_window_extent().width / ax.bbox.width + gap
                if x > 1 + gap / 2:
                    chip.remove()
                    break


def _rho_panels(fig: Figure, view: View, rows: Table, key: str, labels: dict[str, str]) -> None:
    axes = fig.subplots(1, 2, sharex=True)
    drawing.name_rows(axes, list(labels.values()))
    for ax, (space, title) in zip(axes, _SPACES.items(), strict=True):
        found = grouped(select(rows, space=space), key)
        for y, name in enumerate(labels):
            for row in found.get(name, []):
                drawing.estimate(ax, y, row, "corrected", view.looks[row["name"]])
                ax.plot(column([row], "rho"), y, "|", color=theme.INK, ms=11, mew=1.1, zorder=1.5)
        ax.set(title=title, xlabel="Centred ρ")
    axes[0].set_xlim(left=min(0, axes[0].get_xlim()[0]))
    fig.legend(
        [Line2D([], [], color=theme.MUTED, marker="o"), Line2D([], [], color=theme.INK, marker="|", ms=11, ls="")],
        ["Corrected for the number of tasks, with 95% interval", "Plain ρ, which runs high with few tasks"],
        loc="outside lower center",
        ncols=2,
    )
