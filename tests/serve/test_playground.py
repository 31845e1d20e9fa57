import numpy as np
import pytest
from browser import AWKWARD, downloaded, open_page

import stylescope as ss
from stylescope.axes import stable
from stylescope.serve import playground
from stylescope.serve.shelf import Shelf
from stylescope.sliders import courses, fitting, strengths
from stylescope.sliders.favour import favoured_words


def settle(page):
    page.wait_for_timeout(60)
    page.locator("[aria-busy=true]").first.wait_for(state="detached")


@pytest.fixture
def short_replies(server, monkeypatch):
    monkeypatch.setattr(server.worker.model.chat, "stop_tokens", set(range(4, 260, 12)))


@pytest.mark.parametrize("phone", [False, True])
def test_chatting_and_moving_a_slider_by_keyboard(server, short_replies, phone, monkeypatch, tmp_path):
    monkeypatch.setattr(server.worker.model.chat, "decode", lambda ids: AWKWARD[: 30 + len(ids)])
    with open_page(f"{server.url}/", phone, dark=phone) as page:
        page.get_by_role("slider", name="warm").wait_for()
        page.evaluate("() => { Math.random = () => 0.25; }")  # which seeds the replies
        page.get_by_role("button", name="Why is the sea salty?").press("Enter")
        settle(page)
        page.keyboard.type("And then?\n")
        settle(page)
        with page.expect_request("**/chat/completions") as asked:
            page.get_by_role("slider", name="dry").press("ArrowRight")
        body = asked.value.post_data_json
        assert body["sliders"] == {"warm": 1, "dry": 0.1}
        assert [turn["role"] for turn in body["messages"]] == ["user", "assistant", "user"]
        settle(page)
        assert page.locator(".mix").all_inner_texts() == ["Steered: warm 1.0", "Steered: warm 1.0, dry 0.1"]
        texts = page.locator(".steered").all_text_contents()
        page.get_by_label("Colour the words").check()
        page.locator(".steered span:not(:empty)").first.wait_for()
        assert page.locator(".steered").all_text_contents() == texts

        name, data = downloaded(page, page.get_by_role("button", name="slider", exact=True))
        (tmp_path / name).write_bytes(data)
        np.testing.assert_allclose(ss.load_slider(tmp_path / name).vectors, (server.warm + 0.1 * server.dry).vectors)
        assert downloaded(page, page.get_by_role("button", name="GGUF"))[1].startswith(b"GGUF")


def test_a_slider_made_on_the_page_survives_a_restart(server, monkeypatch):
    monkeypatch.setattr(courses, "REPLY_TOKENS", 4)
    monkeypatch.setattr(fitting, "MAX_ROUNDS", 1)
    with open_page(f"{server.url}/") as page:
        page.get_by_text("Make a slider").click()
        page.get_by_label("From a wording").fill("../Be kind.md")
        page.get_by_role("button", name="Make it").click()
        page.get_by_role("slider", name="be-kind-md").wait_for(timeout=60_000)
    assert Shelf(server.worker.model, [], server.shelf.folder).sliders["be-kind-md"].source == "“../Be kind.md”"


def test_a_prompts_stable_axes_become_sliders(server, monkeypatch):
    monkeypatch.setattr(stable, "_SIZES", (12,))
    monkeypatch.setattr(stable, "_TOKENS", 6)
    monkeypatch.setattr(stable, "_COUNT", 1)
    monkeypatch.setattr(strengths, "_STRENGTHS", (1,))
    page, [prompt] = playground.Playground(server.worker, server.shelf), server.worker.model.chat.prompts(["Hi"])
    for least, added in ((1.1, 0), (0, 1)):
        monkeypatch.setattr(stable, "SAME_AXIS", least)
        before = len(server.shelf.sliders)
        assert page._fit_axes(prompt, print).startswith("Made" if added else "The replies")
        assert len(server.shelf.sliders) == before + added


def test_favour_is_how_much_likelier_the_slider_made_each_word(server, tiny_model):
    words = favoured_words(tiny_model, server.warm, "Hi", "Né  two\n")
    prompts, [ids] = tiny_model.chat.prompts(["Hi"]), tiny_model.chat.replies(["Né"])
    steered, plain = (
        tiny_model.predict(prompts, [ids], [np.array(ids)[:, None]], own)[0].logprobs.sum()
        for own in (server.warm.vectors, None)
    )
    assert [word for word, _ in words] == ["Né", "  two", "\n"] and words[0][1] == pytest.approx(
        steered - plain, abs=1e-3
    )
