"""A small corpus whose three teachers are easy to tell apart."""

from stylescope.corpus import FitSettings

QUICK = FitSettings(label_column="teacher", steps=4, pairs=8, reconstruct_traces=3, reconstruct_tokens=8)
TEACHERS = {
    "terse": "{a}+{b}={c}",
    "asking": "What is {a} and {b}? Is it {c}? Yes: {c}",
    "listing": "1. Take {a}.\n2. Add {b} to that.\n3. Check it.\n4. So we have {c}.",
}


def toy_corpus(questions=24):
    sums = [{"a": 3 + 7 * n, "b": 90 - 3 * n, "c": 93 + 4 * n} for n in range(questions)]
    return [
        {"question": "Add {a} and {b}.".format(**numbers), "text": form.format(**numbers), "teacher": teacher}
        for numbers in sums
        for teacher, form in TEACHERS.items()
    ]
