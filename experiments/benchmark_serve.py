"""Time `stylescope serve` over HTTP, beside the library's own generator, and watch its memory over mixed requests.

    python experiments/benchmark_serve.py --backend torch
    python experiments/benchmark_serve.py --requests 1000 --rounds 0     # memory alone

The sliders are small random vectors, which cost as much as fitted ones. Rates count from the request to the last token.
"""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import click
import numpy as np
import openai
import psutil

import stylescope as ss
from stylescope.cli.options import DEMO_MODEL

TOKENS = 32
_NUMBERS = count()  # no prompt comes twice, so none is remembered


def story() -> list[dict[str, str]]:
    return [{"role": "user", "content": f"Write a long story about the {next(_NUMBERS) + 2} ships of a harbour."}]


@contextmanager
def server(model: ss.Model) -> Iterator[tuple[openai.OpenAI, psutil.Process]]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(8):
            vectors = 0.01 * np.random.default_rng(number).normal(size=(model.n_blocks, model.hidden_size))
            ss.Slider.of(model, vectors.astype(np.float32), "noise").save(Path(folder, f"s{number}.safetensors"))
        options = "--model", model.name, "--backend", model.backend.name, "--folder", folder, "--port", "0"
        with subprocess.Popen(
            [sys.executable, "-m", "stylescope", "serve", *options], stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                url = process.stdout.readline().split()[-1]
                yield openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0), psutil.Process(process.pid)
            finally:
                process.terminate()


def streamed(client: openai.OpenAI, name: str, messages: list, tokens: int = TOKENS, **options) -> openai.Stream:
    options = {"temperature": 0, "stream_options": {"include_usage": True}} | options
    return client.chat.completions.create(model=name, messages=messages, max_tokens=tokens, stream=True, **options)


def rate(client: openai.OpenAI, names: list[str]) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(len(names)) as pool:
        tokens = sum(pool.map(lambda name: list(streamed(client, name, story()))[-1].usage.completion_tokens, names))
    return tokens / (time.perf_counter() - start)


def first_token(client: openai.OpenAI, name: str, messages: list) -> float:
    start = time.perf_counter()
    with streamed(client, name, messages) as stream:
        next(stream)
        return 1000 * (time.perf_counter() - start)


def time_everything(model: ss.Model, client: openai.OpenAI, rounds: int) -> dict[str, list[float]]:
    library, found = model.backend.library_generator(model.weights, False), defaultdict(list)
    library(model.chat.prompts([story()])[0], 4), rate(client, ["s0"])
    for _ in range(rounds):
        start = time.perf_counter()
        library(model.chat.prompts([story()])[0], TOKENS)
        found[f"{model.backend.library} alone, tokens/s"].append(TOKENS / (time.perf_counter() - start))
        found["One client, tokens/s"].append(rate(client, [model.name]))
        found["One client with a slider, tokens/s"].append(rate(client, ["s0"]))
        found["Eight clients with different sliders, tokens/s"].append(rate(client, [f"s{n}" for n in range(8)]))
        first_token(client, "s0", chat := story())  # which is stopped, as when a slider moves
        found["First token after a slider moves, ms"].append(first_token(client, "s0:0.5", chat))
        chat = [{"role": "user", "content": story()[0]["content"] * 30}]
        found["First token of a 400-token turn, ms"].append(first_token(client, "s1", chat))
        reply = client.chat.completions.create(model="s1", messages=chat, max_tokens=16).choices[0].message.content
        chat += [{"role": "assistant", "content": reply}, {"role": "user", "content": "Go on."}]
        found["First token of the next turn, ms"].append(first_token(client, "s1", chat))
    return found


def mixed_request(client: openai.OpenAI, number: int) -> None:
    """Whole, streamed, abandoned or refused, each with its own prompt and strength."""
    name, chat = f"s{number % 8}:{number / 1000}", story()
    with suppress(openai.BadRequestError):
        match number % 4:
            case 0:
                client.chat.completions.create(model=name, messages=chat, max_tokens=1 + number % 7)
            case 1:
                list(streamed(client, name, chat * (1 + number % 3), 4, temperature=1, stop="the"))
            case 2:
                first_token(client, name, chat)
            case 3:
                streamed(client, name, chat, n=2)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--model", "name", default=DEMO_MODEL)
@click.option("--backend", default="auto")
@click.option("--rounds", default=5, help="Of every timing, in turn; the median is given.")
@click.option("--requests", default=0, help="Mixed requests, from four clients, over which to watch the memory.")
def main(name: str, backend: str, rounds: int, requests: int) -> None:
    model = ss.load_model(name, backend)
    with server(model) as (client, process), ThreadPoolExecutor(4) as pool:
        for what, values in time_everything(model, client, rounds).items() if rounds else ():
            click.echo(f"| {what} | {np.median(values):.1f} ({min(values):.1f} to {max(values):.1f}) |")
        for start in range(0, requests, 100):
            list(pool.map(lambda number: mixed_request(client, number), range(start, start + 100)))
            click.echo(f"After {start + 100:,} requests: {process.memory_info().rss / 1e6:,.0f} MB")


if __name__ == "__main__":
    main()
