import json
import zlib

import numpy as np
import pytest
from browser import AWKWARD, open_page
from scipy.special import log_softmax

import stylescope as ss
from stylescope.engine.requests import TOP_TOKENS, Prediction, Reading, Reply
from stylescope.prompts.audit.passages import MOST_READ, places_to_read

TASKS = [f"Question {number}?" for number in range(11)] + ["A refund, please."]
LINES = {
    "Filler one.": "idle",
    "Use Z.": "needed",
    "Use Q.": "redundant",
    "Plenty of Q.": "redundant",
    "Open with H.": "conflicting",
    "Open with G.": "conflicting",
    "More X.": "conflicting",
    "Less X.": "conflicting",
    "Say Y.": "conflicting",
    "Never Y.": "conflicting",
    "On refunds, say R.": "needed",
    "On parcels, say P.": "idle",
    AWKWARD: "idle",
}
PROMPT = "\n".join(f"- {line}" for line in LINES)


class Obedient:
    """A model that follows those lines and no others, and that any edit shakes a little."""

    def __init__(self, model):
        self.chat, self.readings = model.chat, set()

    def logprobs(self, prompt):
        text = self.chat.text(prompt)
        task = text.rpartition("user\n")[2]
        logits = np.full((16, len(self.chat.tokenizer)), -20.0)
        for seed, size in ((task, 1), (text, 0.03)):
            logits[:, self.ids("abcdefghijZQXHGRY")] += size * np.random.default_rng(zlib.crc32(seed.encode())).normal(
                size=(16, 17)
            )
        logits[:, self.ids("abcdefghij")] += 20
        for place, letter, boost in (
            (slice(2, 5), "Z", 22 * ("Use Z" in text)),
            (slice(5, 8), "Q", 23 * (" Q." in text)),
            (1, "Y", 25 * ("Say Y" in text) - 10 * ("Never Y" in text)),
            (0, "H", 28 * ("with H" in text)),
            (0, "G", 25 * ("with G" in text)),
            (slice(8, 13), "X", 21 + 4 * ("More X" in text) - 2 * ("Less X" in text)),
            (slice(13, 16), "R", 26 * ("say R" in text and "refund" in task)),
        ):
            logits[place, self.ids(letter)] += boost
        return log_softmax(logits, -1).astype(np.float32)

    def ids(self, letters):
        return self.chat.encode([letters])[0]

    def generate(self, requests, max_new_tokens):
        replies = [self.logprobs(request.prompt).argmax(-1).tolist() for request in requests]
        return [Reply(ids, self.chat.decode(ids), True, None, None) for ids in replies]

    def read(self, prompts, replies, score):
        return [Reading(None, np.zeros(len(reply))) for reply in replies]

    def predict(self, prompts, replies, among):
        self.readings.add(tuple(prompts[0]))
        found = [self.logprobs(prompt) for prompt in prompts]
        among = among or [np.argsort(-own)[:, :TOP_TOKENS] for own in found]
        return [Prediction(ids, np.take_along_axis(own, ids, -1)) for ids, own in zip(among, found, strict=True)]


@pytest.fixture(scope="module")
def audited(tiny_folder, tmp_path_factory):
    model = ss.load_model(tiny_folder, "torch", "float32")
    obedient = Obedient(model)
    model.generate, model.read, model.predict = obedient.generate, obedient.read, obedient.predict
    return ss.audit(model, PROMPT, TASKS, tmp_path_factory.mktemp("audit")), obedient


@pytest.mark.parametrize("sentence", [5, 12, 40, 500])
def test_a_long_reply_is_read_at_both_ends_and_where_the_prompt_shows(sentence):
    texts, surprise = ["." if at % sentence == sentence - 1 else " a" for at in range(200)], np.ones(200)
    surprise[123] = 9
    places = places_to_read(texts, surprise, ended=True)
    assert {0, 123, 199} <= set(places) and len(set(places)) == len(places) <= MOST_READ


def test_planted_lines_are_found(audited):
    lines = audited[0].summary["lines"]
    assert {line["text"]: line["verdict"] for line in lines} == LINES
    assert [lines[at]["covered_by"] for at in (2, 3)] == [[4], [3]]
    assert [lines[at]["conflicts"] for at in (5, 7)] == [[{"line": 5, "winner": 5}], [{"line": 7, "winner": 7}]]
    assert "matters on 1 of 12 tasks" in lines[10]["reason"]
    example = lines[10]["example"]
    assert example["task"] == TASKS[-1] and "RRR" in example["with_line"] and "R" not in example["without_line"]


def test_the_shorter_prompt_keeps_what_matters_and_the_cost_is_linear(audited):
    result, obedient = audited
    shorter = result.summary["shorter"]
    assert {2, 5, 7, 11} <= set(shorter["lines"]) and len({3, 4} & set(shorter["lines"])) == 1
    assert not {1, 12, 13} & set(shorter["lines"])
    assert set(shorter["text"].splitlines()) < set(PROMPT.splitlines()) and shorter["kept"] > 0.85
    assert len(obedient.readings) <= 3 * len(LINES) + 8


@pytest.mark.parametrize("phone", [False, True])
def test_the_page_marks_up_the_prompt_and_copies_the_shorter_one(audited, phone):
    result = audited[0]
    with open_page(ss.write_report(result.folder), phone, dark=phone) as page:
        assert [text.split()[0] for text in page.locator(".verdict").all_inner_texts()] == list(LINES.values())
        page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text; }; }")
        page.get_by_role("button", name="Copy").click()
        assert page.evaluate("() => window.copied") == result.summary["shorter"]["text"]


def test_the_command_reads_a_file_as_it_was_saved_and_leaves_it(cli, tiny_folder, tmp_path, cases):
    (file := tmp_path / "prompt.md").write_bytes(saved := "# Café\r\n- Be brief.\r\n- Be kind.\r\n".encode("utf-16"))
    options = "--tasks", cases / "support_chats.jsonl", "--limit", 6, "--max-new-tokens", 4, "--model", tiny_folder
    summary = json.loads(cli("audit", file, *options, "--out", tmp_path / "run", "--json").stdout)
    assert [line["text"] for line in summary["lines"]] == ["Be brief.", "Be kind."]
    assert file.read_bytes() == saved and (tmp_path / "run" / "report.html").exists()


@pytest.mark.parametrize(
    ("prompt", "tasks", "cause"),
    [
        ("---", None, "has 0 rules"),
        ("- Rule\n" * 201, None, "has 201 rules"),
        ("Be kind. " * 20_000, None, "over the limit"),
        ("missing.md", None, "is not a file"),
        ("Be kind.", ["Hi"] * 9, "needs 6 different tasks and has 1"),
    ],
    ids=range(5),
)
def test_bad_input_is_refused_before_any_work(prompt, tasks, cause):
    with pytest.raises(ss.StylescopeError, match=cause):
        ss.audit(None, prompt, tasks)
