"""Progress bars with time left: on stderr, from the main process, and only for work that takes a while."""

import sys

from tqdm import tqdm

from stylescope import launch


def progress_bar(description: str, total: float, unit: str) -> tqdm:
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        delay=1,
        smoothing=0,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        bar_format="{l_bar}{bar}| {n:.0f}/{total:.0f} {unit} [{elapsed}, {remaining} left]",
        disable=not launch.is_main() or not total,
    )
