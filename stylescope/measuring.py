"""The stylometrics of files of texts: one record for each, or a summary of them all."""

from array import array
from collections.abc import Iterable, Iterator
from statistics import fmean, median
from typing import Any

from stylescope.errors import StylescopeError
from stylescope.inputs import Files, read_rows
from stylescope.inputs.spool import Spool
from stylescope.text.stylometrics import METRICS, SLOP_PARTS, Metric, measure, slop_hits
lazy from stylescope.progress import progress_bar

_ROWS_WORTH_A_BAR = 5_000


def measure_files(files: Files, with_hits: bool = False) -> Iterator[dict[str, Any]]:
    """An `id` and the metrics for each text, in flat memory. A text with no id is named for its place: "row 4"."""
    texts, any_text = Spool(), False  # all are read first, so that a bad row is refused before anything is printed
    for row in read_rows(files, ["text"], ["id"], reply="text", may_be_empty=["text"]):
        place = row.place if len(files.names) > 1 else row.place.rpartition(", ")[2]
        texts.append([row["id"] or place, row["text"]])
        any_text |= bool(row["text"])
    if not any_text:
        raise StylescopeError(f"every text in {files} is empty; check its text column, or give chats that hold replies")
    records = ({"id": name, **measure(text)} | ({"hits": slop_hits(text)} if with_hits else {}) for name, text in texts)
    return _with_progress(records, len(texts)) if len(texts) > _ROWS_WORTH_A_BAR else records


def summarise(records: Iterable[dict[str, Any]]) -> dict[Metric, dict[str, float | None]]:
    """Each metric, with the parts of slop after their total, over the texts for which it is defined."""
    after_slop = [metric.key for metric in METRICS].index("slop") + 1
    values = {metric: array("d") for metric in METRICS[:after_slop] + SLOP_PARTS + METRICS[after_slop:]}
    for record in records:
        for metric, defined in values.items():
            if record[metric.key] is not None:
                defined.append(record[metric.key])
    statistics: dict[str, Any] = {"mean": fmean, "median": median, "min": min, "max": max}
    return {
        metric: {name: of(defined) if defined else None for name, of in statistics.items()} | {"texts": len(defined)}
        for metric, defined in values.items()
    }


def _with_progress(records: Iterator[dict[str, Any]], total: int) -> Iterator[dict[str, Any]]:
    with progress_bar("measuring", total, "texts") as bar:
        for record in records:
            yield record
            bar.update()
