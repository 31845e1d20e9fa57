"""`corpus assign`: label traces with fitted styles, each by itself, a chunk in memory at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from stylescope.corpus.styles import CHUNK, CorpusStyles, likeliest_style
from stylescope.corpus.traces import Traces, exclusions
from stylescope.inputs import Source
from stylescope.results import Result, Table, save_result, write_csv
from stylescope.store import Batch, RunFolder, content_key


def assign_styles(styles: CorpusStyles, source: Source, out: str | Path) -> Result:
    """Write `out/assigned.csv`: the row number, style and name of each `text`."""
    traces = Traces(source, [])
    with labelled_run(styles, traces, out, "corpus assign", {}) as (run, numbers, summary):
        rows = (
            {**row, "style": style, "name": styles.names[style - 1]} for row, style in zip(traces, numbers, strict=True)
        )
        columns = ["row", "style", "name", "text"] + ["document"] * any("document" in row for row in traces)
        files = {"assigned.csv": lambda path: write_csv(path, rows, columns)}
        summary["findings"] += [
            f"Style {row['style']}, {row['name']}: {row['traces']:,} traces ({row['share']:.0%})."
            for row in summary["styles"]
        ]
        return save_result(run.path, summary, {"styles": summary["styles"]}, files)


@contextmanager
def labelled_run(
    styles: CorpusStyles, traces: Traces, out: str | Path, kind: str, settings: dict[str, Any]
) -> Iterator[tuple[RunFolder, np.ndarray, dict[str, Any]]]:
    """Start a run and label every trace in it; yields the run, the style numbers and the start of a summary."""
    encoder = styles.encoder
    fit = content_key(*(styles.arrays[name].tolist() for name in ("mixture_means", "mixture_weights")))
    recorded = {**encoder.model.identity, **settings, "fit": fit, "corpus": traces.fingerprint}

    def label(keys: list[str]) -> Batch:
        texts = traces.texts(range(len(traces))[int(keys[0]) :][:CHUNK])
        counts, read = encoder.read(texts)
        numbers = likeliest_style(styles.arrays, styles.codes(texts, counts, read)[1])
        return [{"styles": numbers, "cut": sum(count > encoder.most_tokens for count in counts)}], {}

    with RunFolder.start(out, kind, recorded) as run:
        keys = [str(first) for first in range(0, len(traces), CHUNK)]
        records = run.fill("styles", keys, label, batch_size=1, unit=f"x {CHUNK} traces").records(keys)
        numbers = np.concatenate([record["styles"] for record in records])
        cut = sum(record["cut"] for record in records)
        shares: Table = [
            {"style": style, "name": name, "traces": (numbers == style).sum(), "share": (numbers == style).mean()}
            for style, name in enumerate(styles.names, 1)
        ]
        findings = [f"Labelled {len(traces):,} traces.", *exclusions(traces.excluded)]
        if cut:
            findings.append(f"The encoder read only the first {encoder.most_tokens:,} tokens of {cut:,} longer traces.")
        counts = {"n_traces": len(traces), "n_cut_traces": cut, "excluded": dict(traces.excluded)}
        yield run, numbers, {**counts, "styles": shares, "findings": findings}
