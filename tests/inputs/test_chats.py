"""Chats and data sets in their published layouts, as tasks and as a corpus."""

import json

import pytest

from stylescope import StylescopeError
from stylescope.corpus.traces import Traces
from stylescope.inputs import Task, read_rows, read_tasks

SYSTEM, ASKED, TOLD, AGAIN, RETOLD = CHAT = [
    {"role": role, "content": content}
    for role, content in zip(
        ("system", *["user", "assistant"] * 2), ("Be kind.", "Hi?", "Hello.", "More?", "No."), strict=True
    )
]


def exchanges(source):
    return [(row.get("history", []), row["question"], row["text"]) for row in Traces(source, ["question"])]


@pytest.mark.parametrize(
    ("name", "question", "reply"),
    [
        ("openai", "Hi?", "Hello."),
        ("sharegpt", "Hi?", "Hello."),
        ("prompt_completion", "Hi?", "Hello."),
        ("alpaca", "Summarise.\n\nLong text", "Short."),
    ],
)
def test_a_layout_gives_tasks_and_a_corpus(cases, name, question, reply):
    assert read_tasks(cases / f"{name}.jsonl") == [Task("task_1", question)]
    assert exchanges(cases / f"{name}.jsonl") == [([], question, reply)]


def test_a_users_turns_alone_give_tasks_only(cases):
    assert read_tasks(cases / "turns.jsonl") == [
        Task("1", "Write a note to a baker.", "writing"),
        Task("2", "Why do leaves fall?", "facts"),
    ]
    with pytest.raises(StylescopeError, match="no column named 'text'"):
        exchanges(cases / "turns.jsonl")


def test_chats_that_await_a_reply_are_tasks_and_are_counted_out_of_a_corpus(cases):
    tasks, traces = read_tasks(cases / "support_chats.jsonl"), Traces(cases / "support_chats.jsonl", ["question"])
    answered = sum(bool(task.history) for task in tasks)
    assert (len(tasks), answered, len(traces), traces.excluded["empty"]) == (16, 4, 4, 12)


SHAREGPT = [{"from": {"user": "human", "assistant": "gpt"}[t["role"]], "value": t["content"]} for t in CHAT[1:]]
LAYOUTS = {
    "messages": {"messages": CHAT},
    "a bare list": CHAT,
    "content in parts": {
        "messages": [turn | {"content": [{"type": "text", "text": turn["content"]}]} for turn in CHAT]
    },
    "JSON in a cell": {"messages": json.dumps(CHAT)},
    "ShareGPT": {"system": "Be kind.", "conversations": SHAREGPT},
    "lists as prompt and completion": {"prompt": CHAT[:-1], "completion": CHAT[-1:]},
}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("suffix", ["", ".json", ".jsonl"])
def test_a_task_is_the_last_question_and_a_corpus_has_every_reply(name, suffix, tmp_path):
    (path := tmp_path / f"chat{suffix}").write_text(json.dumps(LAYOUTS[name]))
    source = path if suffix else [LAYOUTS[name]]
    assert read_tasks(source) == [Task("task_1", "More?", history=CHAT[:3])]
    assert exchanges(source) == [([SYSTEM], "Hi?", "Hello."), (CHAT[:3], "More?", "No.")]


@pytest.mark.parametrize(
    ("record", "history"),
    [
        ({"instruction": "More?", "output": "No.", "generator": "a", "dataset": "b"}, []),
        (
            {"instruction": "More?", "input": "", "output": "No.", "text": "### Instruction: More? ### Response: No."},
            [],
        ),
        ({"instruction": "More?", "output": "No.", "system": "Be kind.", "history": [["Hi?", "Hello."]]}, CHAT[:3]),
        ({"question": "More?", "answer": "No.", "system": "the name of a teacher"}, []),
    ],
)
def test_flat_layouts(record, history):
    assert exchanges([record]) == [(history, "More?", "No.")]
    assert read_tasks([record]) == [Task("task_1", "More?", history=history)]


def test_turns_by_tools_matter_only_where_a_model_would_get_them():
    chat = [ASKED, {"role": "assistant", "content": None}, {"role": "tool", "content": "42"}, TOLD, AGAIN]
    assert [row["text"] for row in read_rows([chat], ["text"], reply="text")] == ["Hello."]
    with pytest.raises(StylescopeError, match="item 1: the chat has a turn by 'tool'"):
        read_tasks([chat])


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([SYSTEM], "no turn by the user"),
        ([ASKED | {"content": ""}, TOLD, AGAIN], "an empty turn"),
        ([ASKED, TOLD, AGAIN | {"content": None}], "is empty"),
        (["Hi?"], "but no chat"),
        ("Hi?", "not valid JSON"),
        ([ASKED | {"content": [{"type": "image_url"}]}], "such as an image"),
    ],
)
def test_what_is_no_chat_is_refused(messages, cause):
    with pytest.raises(StylescopeError, match=f"item 1: .*{cause}"):
        read_tasks([{"messages": messages}])
