from stylescope.report.sweep_view import View, captions
from stylescope.results import Result


def test_wordings_that_differ_only_past_the_cut_are_called_by_their_ids(tmp_path):
    preamble = "You are a helpful assistant who works for a large bank. "
    styles = [
        {"id": "none", "cluster": "none", "text": ""},
        {"id": "v1", "cluster": "v1", "text": preamble + "Be brief."},
        {"id": "v2", "cluster": "v2", "text": preamble + "Be kind."},
        {"id": "be_terse", "cluster": "be_terse", "text": "Be terse."},
        {"id": "plain_1", "cluster": "plain", "text": "Write plainly."},
    ]
    view = View(Result(tmp_path, {"model": "/home/someone/models/small"}, {"wordings": []}), styles)
    assert list(view.short.values()) == ["(no style prompt)", "v1", "v2", "Be terse.", "Write plainly."]
    assert list(view.names.values()) == ["none", "v1", "v2", "Be terse.", "plain"]
    assert view.model == "small"


def test_long_names_that_start_alike_keep_their_ends():
    names = [f"a kind of task with a long name, number {number}" for number in (1, 2)]
    assert list(captions({name: name for name in names}, 16).values()) == ["a kind of…ber 1", "a kind of…ber 2"]
