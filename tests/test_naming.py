from types import SimpleNamespace

import numpy as np
import pytest

import stylescope as ss
from stylescope.naming import antonyms, ask_for_labels


class Literal:
    """A judge whose tokens are words, and for which a text is in a style when it holds that style's name."""

    def __init__(self, answer=""):
        self.chat, self.answer, self.words, self.scored = self, answer, [], 0

    def encode(self, texts):
        split = [text.replace('"', " ").split() for text in texts]
        self.words += {word: 0 for text in split for word in text if word not in self.words}
        return [[self.words.index(word) for word in text] for text in split]

    prompts = replies = encode

    def decode(self, ids):
        return " ".join(self.words[token] for token in ids)

    text = decode

    def generate(self, requests, max_new_tokens, capture=False):
        return [SimpleNamespace(text=self.answer, residuals=[np.bincount(r.prompt, minlength=400)]) for r in requests]

    def unembed(self, residuals):
        return residuals.astype(float)

    def read(self, prompts, replies, score):
        self.scored += len(replies)
        return [SimpleNamespace(logprobs=np.isin(r, p) - 2.0) for p, r in zip(prompts, replies, strict=True)]


def test_the_name_is_what_the_positive_side_has_more_of():
    label = ss.name_difference(Literal(), negative=["casual warm " * 5], positive=["poetic warm " * 5])
    assert (label.name, label.opposite) == ("poetic", "casual")


def test_a_proposal_from_outside_the_lexicon_must_earn_its_place():
    assert ss.name_difference(Literal(" nautical."), ["so casual"], ["so nautical"]).name == "nautical"
    assert ss.name_difference(Literal(" nautical."), ["so casual"], ["so formal"]).name == "formal"


def test_taken_words_are_not_used_again():
    sides = ["casual casual sad " * 5], ["formal formal angry " * 5]
    label = ss.name_difference(Literal(), *sides, exclude={"formal", "casual"})
    assert (label.name, label.opposite) == ("angry", "sad")


def test_length_is_counted():
    label = ss.name_difference(Literal(), ["yes"], ["well yes " * 20])
    assert label.name in ("verbose", "detailed") and label.opposite in ("concise", "brief")


def test_only_finalists_and_four_texts_a_side_are_scored():
    judge = Literal()
    ss.name_difference(judge, [f"casual {n}" for n in range(50)], [f"formal {n}" for n in range(50)])
    assert 0 < judge.scored <= 24 * 8


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        (" Formal and polite", "formal"),
        (' "emotionally warm."', "emotionally warm"),
        (" upbeat than", "upbeat"),
        (" likely to", ""),
        ("<b>", ""),
    ],
)
def test_a_label_is_taken_from_the_judges_answer(answer, label):
    assert ask_for_labels(Literal(answer), ["a"], ["b"]) == [label, label]


def test_swapping_the_sides_swaps_the_answer(tiny_model):
    casual, formal = ["hey what's up", ""], ["Dear Sir or Madam", "Yours faithfully"]
    label = ss.name_difference(tiny_model, casual, formal)
    assert ss.name_difference(tiny_model, formal, casual) == label.swapped()
    assert label.name != label.opposite


@pytest.mark.parametrize(("negative", "cause"), [([], "negative side has no text"), (["b", "a "], "the same texts")])
def test_sides_with_no_difference_to_name_are_refused(negative, cause):
    with pytest.raises(ss.StylescopeError, match=cause):
        ss.name_difference(Literal(), negative, ["a", "b"])


def test_each_word_of_the_lexicon_has_one_opposite():
    assert len(antonyms()) > 90 and all(antonyms()[other] == word != other for word, other in antonyms().items())


def test_the_less_marked_side_takes_the_antonym_when_that_nearly_wins():
    assert ss.name_difference(Literal(), ["sad " * 3 + "casual"], ["formal " * 4]).opposite == "casual"
    assert ss.name_difference(Literal(), ["sad " * 8 + "casual"], ["formal " * 9]).opposite == "sad"
