"""A saved sweep or comparison, arranged for drawing."""

from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path

from matplotlib.figure import Figure

from stylescope.report import page, theme
from stylescope.report.drawing import grouped
from stylescope.results import Result

CONTROLS = ("none", "placebo")


class View:
    def __init__(self, result: Result, styles: list[dict[str, str]]) -> None:
        assert result.folder is not None
        self.folder: Path = result.folder
        self.summary, self.tables = result.summary, result.tables
        self.clusters = grouped(styles, "cluster")
        self.looks = theme.looks(self.clusters)
        self.wording = {style["id"]: style["text"] or "(no style prompt)" for style in styles}
        self.rows = [row for row in self.tables["wordings"] if row["cluster"] != "placebo"]
        self.labels = self.wording | {row["style"]: row["label"] for row in self.rows if "label" in row}
        self.short = captions(self.labels, 42)
        self.look_of = {style["id"]: self.looks[style["cluster"]] for style in styles}
        # A run from before verdicts read whole replies does not say what it judged.
        self.whole_replies = self.summary.get("judged") == "replies"
        self.control = "control" if "controls" in self.summary else "placebo"
        # A wording that came with no cluster is one of its own, and its words name it better than its id.
        self.names = captions({name: self._own_words(name) for name in self.clusters}, 32)
        self.model = page.model_name(self.summary["model"])
        self.drawn: set[str] = set()

    def figure(
        self, name: str, title: str, size: tuple[float, float], note: str, replies: bool = False
    ) -> AbstractContextManager[Figure]:
        """A figure whose note also names the model and the number of tasks, so that it can stand alone."""
        self.drawn.add(name)
        n = self.summary["n_reply_tasks" if replies else "n_tasks"]
        source = f"{theme.label(self.model, 60)}, {n:,} task{'s' * (n != 1)}."
        return theme.figure(self.folder, name, title, size, f"{note}\n{source}")

    def strongest(self, limit: int) -> list[str]:
        """The controls and the `limit` clusters with the strongest wordings, in their usual order."""
        wordings = sorted(self.rows, key=lambda row: -(row["strength"] or 0))
        ranked = [cluster for cluster in grouped(wordings, "cluster") if cluster not in CONTROLS]
        kept = {*CONTROLS, *ranked[:limit]}
        return [cluster for cluster in self.clusters if cluster in kept]

    def strongest_wordings(self, limit: int) -> tuple[list[str], str]:
        """Their ids, in the usual order, and a sentence for the figure's note if any are left out."""
        kept = {row["style"] for row in sorted(self.rows, key=lambda row: -(row["strength"] or 0))[:limit]}
        note = f" The {limit} strongest of {len(self.rows)} wordings are shown." * (len(self.rows) > limit)
        return [row["style"] for row in self.rows if row["style"] in kept], note

    def left_out(self, shown: list[str]) -> str:
        """A sentence for the note of a figure that has no room for every cluster."""
        kept, total = (len(set(names) - set(CONTROLS)) for names in (shown, self.clusters))
        return f" The {kept} strongest of {total} clusters are shown." if kept < total else ""

    def _own_words(self, cluster: str) -> str:
        first, *others = self.clusters[cluster]
        return first["text"] if first["id"] == cluster and first["text"] and not others else cluster


def captions(texts: dict[str, str], width: int) -> dict[str, str]:
    """Each text cut to the width, or its id where that would read like another, as long variants of one prompt do."""
    cut = {name: theme.label(text, width) for name, text in texts.items()}
    count = Counter(cut.values())
    return {name: text if count[text] == 1 else _with_its_end(name, width) for name, text in cut.items()}


def _with_its_end(name: str, width: int) -> str:
    if theme.columns(name) <= width:
        return theme.label(name, width)
    end = theme.label(name[-5:], width // 2)
    return theme.label(name, width - theme.columns(end)) + end
