from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope.corpus import maths
from stylescope.corpus.grading import is_correct, is_gradable


@pytest.mark.parametrize(
    ("reply", "answer", "expected"),
    [
        ("3 + 4 = 7, twice is 14.\n#### 14", "First 7.\n#### 14", True),
        ("The answer is 14.\n#### 15", "14", False),
        ("#### 1,200", "1200", True),
        ("She pays $18.", "$18", True),
        ("It is -3.", "3", False),
        ("#### Step 2\nSo we get $\\boxed{0.5}$.", "\\frac{1}{2}", True),
        ("$\\boxed{(3, \\pi/2)}$", "\\left( 3, \\frac{\\pi}{2} \\right)", True),
        ("$\\boxed{2}$", "2\\sqrt{3}", False),
        ("$\\boxed{\\text{Evelyn}}$", "\\text{Evelyn}", True),
        ("So it is 5.", "Adding 2 and 3 gives $\\boxed{5}$.", True),
        ("", "5", False),
        ("Final answer: **3/4**", "3/4", True),
        ("Final answer: **3/4**", "3", False),
        ("The answer is **41**. This took 3 steps.", "41", True),
        ("The answer is **41**. This took 3 steps.", "3", False),
        ("**Final Answer:**\n\n`0.75`\n\nThat took 2 tries.", "3/4", True),
        ("So x is *−7*.", "-7", True),
        ("The answer is −7.", "7", False),
        ("It is -7.", "−7", True),
        ("The answer is ¾.", "0.75", True),
        ("The answer is 2*3*4 = 24.", "24", True),
        ("Answer: let me see. 3 and 4 make 7.", "7", True),
        ("The answer is:\n\\[\n\\frac{3}{4}\n\\]", "3/4", True),
        ("The answer is 3. No, wait. The answer is 4.", "4", True),
        ("The answer to the sum is 41. It took 3 steps, so the answer is right.", "41", True),
        ("So $\\boxed{\\sqrt{8}}$", "2sqrt(2)", True),
        ("So $\\boxed{\\sqrt{2}}$", "sqrt(2)", True),
        ("She has 18.", "18 apples", True),
        ("She has 3.", "3 million", False),
        ("So $\\boxed{1 + x}$", "x + 1", True),
        ("So $\\boxed{yx \\cdot 2}$", "2xy", True),
        ("<think>The answer is 3.</think> #### 7", "7", True),
        ("<think>The answer is 7.</think> I give up.", "7", False),
        ("<think>So far I have 7", "7", False),
        ("The answer is B.", "B", True),
        ("The answer is **(B)** Paris.", "B", True),
        ("A good pick is C.", "A", False),
        ("A good pick is C.", "C", True),
        ("The answer is a guess.", "A", False),
        ("The answer is A or B.", "A", False),
        ("It is not B.", "B", False),
        ("Paris", "Paris", True),
        ("The capital of France is Paris. It lies on the Seine.", "paris", True),
        ("Is it Paris? I think so. The answer is Rome.", "Paris", False),
        ("The answer is Paris, France.", "Paris", True),
        ("Answer: the Cafe de Flore", "Café de Flore", True),
        ("The answer is Apollo 13.", "Apollo 11", False),
        ("\\boxed{eat}", "tea", False),
        ("\\boxed{\\text{Tea}}", "tea", True),
        ("Yes. There is no doubt.", "no", False),
        ("No, it does not.", "no", True),
    ],
)
def test_grading(reply, answer, expected):
    assert is_correct(reply, answer) is expected


@given(st.integers(-9999, 9999), st.sampled_from(["", "*", "**", "__", "`", "$"]), st.sampled_from("-−"))
def test_how_a_number_is_dressed_does_not_count(number, mark, minus):
    reply = f"The answer is {mark}{str(number).replace('-', minus)}{mark}. That took 10001 steps."
    assert is_correct(reply, str(number)) and not is_correct(reply, "10001")


def test_an_answer_in_open_prose_is_left_out():
    assert not is_gradable("It depends on what the reader wants from the book, and on how long they have.")
    assert all(
        map(is_gradable, ["Paris", "B", "3/4", "We add them up, one by one, as we did before. The answer is 4."])
    )


def test_grading_off_the_main_thread_survives_a_reply_that_never_ends(monkeypatch):
    """Here, as on Windows, there is no alarm signal to stop it."""
    with ThreadPoolExecutor(2) as threads:
        with monkeypatch.context() as patch:
            patch.setattr(maths, "SECONDS", 0.3)
            assert not threads.submit(is_correct, "$\\boxed{9^{9^{9^{9}}}}$", "2\\sqrt{5}").result()
        assert list(threads.map(is_correct, ["So 123.", "So 124.", "So 123!"], ["123"] * 3)) == [True, False, True]
