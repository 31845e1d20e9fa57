import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stylescope as ss
from stylescope.engine.spelling import Speller
from stylescope.serve import worker

HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def create(server, tiny_folder):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any", max_retries=0)
    defaults = {"model": tiny_folder.name, "messages": HI, "temperature": 0, "max_tokens": 12}
    return lambda **options: client.chat.completions.create(**defaults | options)


def text_of(completion):
    return completion.choices[0].message.content


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_each_slider_is_a_model_and_no_path_is_shown(server, create, tiny_model, tiny_folder):
    models = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any").models
    assert [model.id for model in models.list()] == [tiny_folder.name, "warm", "dry"]
    assert models.retrieve("dry").id == "dry"
    for name, slider in (("warm", server.warm), ("dry:-0.5", -0.5 * server.dry)):
        assert text_of(create(model=name)) == ss.generate(tiny_model, HI, 12, slider=slider)[0].text


def test_clients_at_once_each_get_their_own_reply(server, create, tiny_model):
    def ask(number):
        chat, sliders = [{"role": "user", "content": "Hi" * (number + 1)}], {"warm": number / 4, "dry": number % 2}
        return text_of(
            create(
                messages=chat,
                temperature=0.8,
                top_p=0.9,
                seed=number,
                max_tokens=5 + 3 * number,
                extra_body={"sliders": sliders},
            )
        )

    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(ask, range(8)))
    for number, text in enumerate(texts):
        slider = number % 2 * server.dry + number / 4 * server.warm
        assert text == ss.generate(tiny_model, "Hi" * (number + 1), 5 + 3 * number, 0.8, 0.9, number, slider)[0].text


def test_a_stream_says_the_same_with_its_reason_and_usage(create, tiny_model):
    parts = [
        {"role": "developer", "content": "Be kind."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    ]
    whole = create(messages=parts, max_tokens=None, max_completion_tokens=9, n=1, presence_penalty=0)
    *chunks, last = create(messages=parts, max_tokens=9, stream=True, stream_options={"include_usage": True})
    chat = [{"role": "system", "content": "Be kind."}, *HI]
    assert (
        "".join(one.choices[0].delta.content or "" for one in chunks)
        == text_of(whole)
        == ss.generate(tiny_model, chat, 9)[0].text
    )
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason == "length"
    assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (len(tiny_model.chat.prompts([chat])[0]), 9)


def test_a_reply_ends_before_a_stop(create):
    text = text_of(create(max_tokens=40))
    stop = next(letter for letter in text[2:] if letter.isascii())
    stopped = create(max_tokens=40, stop=["never said", stop])
    assert (text_of(stopped), stopped.choices[0].finish_reason) == (text.partition(stop)[0], "stop")


@given(st.text("abé🙂", max_size=12), st.text("abé", min_size=1, max_size=3))
def test_no_part_of_a_stop_or_of_a_character_is_sent(tiny_model, text, stop):
    speller = Speller(tiny_model.chat, [stop])
    pieces = [speller.add(token) for token in tiny_model.chat.encode([text])[0] if not speller.stopped]
    assert "".join(pieces) + speller.rest() == text.partition(stop)[0]


def test_a_later_turn_goes_on_from_the_history_only_under_the_same_sliders(server, create, tiny_model):
    chat = [{"role": "user", "content": "A long first message. " * 5}]
    first = create(model="warm", messages=chat)
    chat += [{"role": "assistant", "content": text_of(first)}, *HI]
    later, other = create(model="warm", messages=chat), create(model="dry", messages=chat)
    assert later.usage.prompt_tokens_details.cached_tokens > 110 and not other.usage.prompt_tokens_details.cached_tokens
    assert text_of(later) == ss.generate(tiny_model, chat, 12, slider=server.warm)[0].text


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"model": "../other"}, 404, "no model"),
        ({"model": "warm:nan"}, 400, "strength"),
        ({"extra_body": {"sliders": {"cold": 1}}}, 400, "no slider 'cold'"),
        ({"extra_body": {"sliders": {"warm": "1"}}}, 400, "sliders.warm"),
        ({"n": 2}, 400, "n: this server does not support it"),
        ({"tools": [{"type": "function"}]}, 400, "tools"),
        ({"frequency_penalty": 0.5}, 400, "frequency_penalty"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, 400, "messages.0.content"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, 400, "user's turn"),
        ({"messages": []}, 400, "messages"),
        ({"max_tokens": 10**6}, 400, "8192"),
        ({"max_tokens": 2048, "stream": True}, 400, "past the context"),
        ({"max_completion_tokens": 5}, 400, "differ"),
        ({"messages": [{"role": "user", "content": "a" * 10**6}]}, 413, "over the limit"),
    ],
)
def test_what_is_not_supported_is_refused_in_openais_shape(create, options, status, cause, tiny_folder):
    with pytest.raises(openai.APIStatusError, match=cause) as raised:
        create(**options)
    assert raised.value.status_code == status and set(raised.value.body) == {"message", "type", "param", "code"}
    assert str(tiny_folder) not in str(raised.value)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_sites_are_kept_out(server, headers, status):
    assert httpx2.get(f"{server.url}/v1/models", headers=headers).status_code == status


def test_a_key_is_needed_where_there_is_one_and_on_any_other_address(start_server, cli):
    with start_server("sesame") as locked:
        found = [
            httpx2.get(f"{locked.url}/v1/models", headers={"Authorization": f"Bearer {key}"})
            for key in ("sesame", "no")
        ]
        assert [response.status_code for response in found] == [200, 401]
        assert httpx2.get(f"{locked.url}/playground/state").status_code == 401
        assert "warm" not in httpx2.get(locked.url).text.partition("<main>")[2].partition("</main>")[0]
    assert "needs a key" in cli("serve", "--host", "0.0.0.0").output


@pytest.mark.parametrize("streamed", [True, False])
def test_a_client_that_leaves_stops_its_work(server, create, monkeypatch, streamed):
    streams, add = [], server.worker.batch.add
    monkeypatch.setattr(server.worker.batch, "add", lambda stream: streams.append(stream) or add(stream))
    monkeypatch.setattr(server.worker.model.chat, "stop_tokens", set())
    if streamed:
        create(max_tokens=2000, stream=True).close()
    else:
        with pytest.raises(openai.APITimeoutError):
            create(max_tokens=2000, timeout=0.2)
    wait_for(lambda: streams and streams[0].cancelled and not server.worker.batch.rows)
    assert len(streams[0].token_ids) < 2000


def test_a_failure_and_a_full_queue_leave_the_server_well(server, create, monkeypatch):
    expected = text_of(create())
    for owner, name, value, error in (
        (server.worker.batch, "_advance", None, openai.InternalServerError),
        (server.worker.batch, "_read_prompt", None, openai.InternalServerError),
        (worker, "MAX_WAITING", 0, openai.RateLimitError),
    ):
        with monkeypatch.context() as patched, pytest.raises(error):
            patched.setattr(owner, name, value)
            create()
        assert text_of(create()) == expected


def test_chats_are_answered_during_a_job_which_can_be_cancelled(server, create):
    expected, before = text_of(create()), list(server.shelf.sliders)
    start = lambda: httpx2.post(f"{server.url}/playground/wording", json={"wording": "Be kind."}).status_code  # noqa: E731
    assert (start(), start()) == (200, 409)
    wait_for(lambda: "reply" in server.worker.job.message)
    assert text_of(create()) == expected and server.worker.job.state == "running"
    httpx2.post(f"{server.url}/playground/cancel")
    wait_for(lambda: server.worker.job.state == "cancelled")
    assert list(server.shelf.sliders) == before


def test_the_command_serves_on_mlx_until_ctrl_c(server):
    pytest.importorskip("stylescope.engine.mlx")
    command = "serve", "--slider", server.shelf.folder / "warm.safetensors", "--port", "0", "--backend", "mlx"
    with subprocess.Popen(
        [sys.executable, "-m", "stylescope", *command], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            body = {"model": "warm", "messages": HI, "temperature": 0, "max_tokens": 6}
            urls = process.stdout.readline().split()[-1], server.url
            found = [httpx2.post(f"{url}/v1/chat/completions", json=body, timeout=30).json()["choices"] for url in urls]
        finally:
            process.send_signal(signal.SIGINT)
        assert found[0] == found[1]
        assert (process.wait(30), "Traceback" in process.stderr.read()) == (0, False)
