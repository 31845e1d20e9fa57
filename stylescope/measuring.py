"""The stylometrics of a file of texts: one record for each, or a summary of them all."""

from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean, median
from typing import Any

from stylescope.inputs.files import MAX_LINE, read_whole
from stylescope.inputs.rows import read_rows
from stylescope.text.stylometrics import METRICS, Metric, measure

_DOCUMENTS = (".md", ".markdown")
_ROWS_WORTH_A_BAR = 5_000


def measure_file(path: Path, column: str = "text", whole: bool = False) -> Iterator[dict[str, Any]]:
    """An `id` and the metrics for each text, in flat memory. A text with no id is named for its place: "row 4"."""
    if whole or path.suffix.lower() in _DOCUMENTS:
        return iter([{"id": path.name, **measure(read_whole(path, MAX_LINE))}])

    def rows() -> Iterator[Any]:
        return read_rows(path, [column], ["id"], may_be_empty=[column])

    total = sum(1 for _ in rows())  # a bad row is refused before anything is measured or printed
    records = ({"id": row["id"] or row.place.rpartition(", ")[2], **measure(row[column])} for row in rows())
    return _with_progress(records, total) if total > _ROWS_WORTH_A_BAR else records


def summarise(records: Iterable[dict[str, Any]]) -> dict[Metric, dict[str, float | None]]:
    """Each metric over the texts for which it is defined."""
    values = {metric: array("d") for metric in METRICS}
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
    from stylescope.progress import progress_bar  # importing tqdm costs as much as measuring 300 replies

    with progress_bar("measuring", total, "texts") as bar:
        for record in records:
            yield record
            bar.update()
