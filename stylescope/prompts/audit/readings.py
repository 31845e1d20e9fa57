"""The whole prompt's replies, and what the model expects along them under any other prompt. No other reply is needed
to judge a line, and all the work is saved in the run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stylescope.engine.requests import TOP_TOKENS, Request, divergence, with_rest
from stylescope.errors import StylescopeError
from stylescope.inputs import Task
from stylescope.prompts.audit.passages import MOST_READ, places_to_read
from stylescope.store import Batch, RunFolder, content_key
lazy from stylescope.engine.model import Model

_MOST_READ = MOST_READ + 1  # with the end marker
_AT_ONCE = 64  # tasks


@dataclass(frozen=True)
class Reading:
    probabilities: np.ndarray  # [tasks, tokens, listed + 1]; 0 past a reply's end
    divergence: np.ndarray  # [tasks]: from the whole prompt, in nats a reply

    def distance(self, other: Reading) -> np.ndarray:
        """[tasks]: Hellinger's, squared and scaled so that a small one equals the divergence."""
        return 2 * ((np.sqrt(self.probabilities) - np.sqrt(other.probabilities)) ** 2).sum((1, 2))


class Readings:
    def __init__(self, model: Model, run: RunFolder, prompt: str, tasks: Sequence[Task]) -> None:
        self.model, self.run, self.prompt, self.tasks = model, run, prompt, tasks
        self.replies = self.replies_to([(prompt, task) for task in range(len(tasks))], run.settings["max_new_tokens"])
        if not any(reply["text"].strip() for reply in self.replies):
            raise StylescopeError(f"with this prompt, {model.name} gives only empty replies; use a chat model")
        self.passages = self._passages()
        self._is_read = np.arange(_MOST_READ) < np.array([[len(passage)] for passage in self.passages])
        self.ids, self._logprobs = self._saved(prompt, None)

    def under(self, prompt: str) -> Reading:
        logprobs = self._logprobs if prompt == self.prompt else self._saved(prompt, self.ids)[1]
        probabilities = np.exp(with_rest(logprobs)) * self._is_read[:, :, None]
        return Reading(probabilities, (divergence(self._logprobs, logprobs) * self._is_read).sum(1))

    def replies_to(self, wanted: Sequence[tuple[str, int]], max_new_tokens: int) -> list[dict]:
        """A greedy reply for each prompt and task."""
        chats = [self.tasks[task].prompt(prompt, "system") for prompt, task in wanted]
        keys = [content_key(chat, max_new_tokens) for chat in chats]
        by_key = dict(zip(keys, chats, strict=True))

        def reply(keys: list[str]) -> Batch:
            requests = [Request(ids) for ids in self.model.chat.prompts([by_key[key] for key in keys])]
            replies = self.model.generate(requests, max_new_tokens)
            return [{"text": r.text, "token_ids": r.token_ids, "truncated": r.truncated} for r in replies], {}

        return self.run.fill("replies", keys, reply, self.model.batch_size(max_new_tokens), "replies").records(keys)

    def _passages(self) -> list[list[int]]:
        chat = self.model.chat
        keys = [content_key(task.prompt(), reply) for task, reply in zip(self.tasks, self.replies, strict=True)]
        task_of = {key: task for task, key in enumerate(keys)}

        def abridge(keys: list[str]) -> Batch:
            replies = [self.replies[task_of[key]] for key in keys]
            whole = [reply["token_ids"] + [chat.end_of_turn] for reply in replies]
            plain = self.model.read(
                chat.prompts([self.tasks[task_of[key]].prompt() for key in keys]), whole, score=True
            )
            passages = []
            for reply, ids, reading in zip(replies, whole, plain, strict=True):
                ended = not reply["truncated"]
                places = places_to_read([chat.token_text(token) for token in ids[:-1]], -reading.logprobs, ended)
                passages.append([ids[at] for at in places + [-1] * ended])
            return passages, {}

        return self.run.fill("passages", keys, abridge, _AT_ONCE, unit=None).records(keys)

    def _saved(self, prompt: str, ids: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Tokens and their log-probabilities, [tasks, tokens, listed]: the likeliest, or those in `ids`."""
        chats = [task.prompt(prompt, "system") for task in self.tasks]
        keys = [content_key(self.prompt, *pair) for pair in zip(chats, self.passages, strict=True)]
        task_of = {key: task for task, key in enumerate(keys)}

        def read(keys: list[str]) -> Batch:
            tasks = [task_of[key] for key in keys]
            among = None if ids is None else [ids[task][self._is_read[task]] for task in tasks]
            prompts = self.model.chat.prompts([chats[task] for task in tasks])
            predictions = self.model.predict(prompts, [self.passages[task] for task in tasks], among)
            arrays = {"logprobs": np.zeros((len(tasks), _MOST_READ, TOP_TOKENS), np.float32)}
            arrays["ids"] = np.zeros_like(arrays["logprobs"], np.int32)
            for name, array in arrays.items():
                array[self._is_read[tasks]] = np.concatenate([getattr(one, name) for one in predictions])
            return [None] * len(tasks), arrays if ids is None else {"logprobs": arrays["logprobs"]}

        rows = self.run.fill("readings", keys, read, _AT_ONCE, unit=None)
        return rows.array("ids", keys) if ids is None else ids, rows.array("logprobs", keys)
