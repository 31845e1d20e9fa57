from stylescope.report.sweep_view import View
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
    view = View(Result(tmp_path, {"model": "/home/someone/models/small"}, {}), styles)
    assert list(view.short.values()) == ["(no style prompt)", "v1", "v2", "Be terse.", "Write plainly."]
    assert list(view.names.values()) == ["none", "v1", "v2", "Be terse.", "plain"]
    assert view.model == "small"
