from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stylescope import StylescopeError
from stylescope.inputs import Style, Task, balanced, builtin_placebos, read_styles, read_tasks


def test_the_built_in_styles_are_twelve_clusters_of_three():
    styles = read_styles()
    assert list(Counter(style.cluster for style in styles).values()) == [3] * 12
    assert len({style.text for style in styles}) == 36
    texts = {style.id: style.text for style in styles}
    assert [texts[id] for id in ("plain_1", "brief_1", "brief_2")] == [
        "Avoid mannered prose.",
        "Keep it brief.",
        "Be concise.",
    ]


def test_the_built_in_styles_have_the_posts_clusters_but_not_its_wordings(shared_data):
    ours, posts = read_styles(), read_styles(shared_data / "post_styles.csv")
    assert {(s.cluster, s.opposite) for s in ours} == {(s.cluster, s.opposite) for s in posts}
    assert len({s.text for s in ours} & {s.text for s in posts}) == 3


def test_the_placebo_pool_starts_with_the_banks_placebos():
    pool = builtin_placebos()
    assert len({style.text for style in pool}) == 16
    assert pool[:3] == [style for style in read_styles() if style.cluster == "placebo"]


def test_the_built_in_tasks_are_forty_in_each_of_six_categories():
    tasks = read_tasks()
    assert list(Counter(task.category for task in tasks).values()) == [40] * 6
    assert len({task.text for task in tasks}) == 240


def test_a_bare_wording_is_its_own_cluster_under_a_readable_id():
    styles = read_styles(["Keep it brief.", "Keep it brief!", "none", "placebo", "../../x", "?"])
    assert [s.id for s in styles] == ["keep_it_brief", "keep_it_brief_2", "none_2", "placebo_2", "x", "style"]
    assert all(style.cluster == style.id for style in styles)
    assert styles[2].text == "none"


def test_labels_are_filled_in_and_matched_across_case():
    assert read_styles(
        [
            {"id": "none", "text": ""},
            {"text": "a", "cluster": "Brief", "opposite": "LONG"},
            {"text": "b", "cluster": "brief", "opposite": "absent"},
            {"text": "c", "id": "long"},
            {"text": "d", "cluster": "Placebo."},
        ]
    ) == [
        Style("Brief_1", "a", "Brief", "long"),
        Style("Brief_2", "b", "Brief"),
        Style("long", "c", "long"),
        Style("placebo_1", "d", "placebo"),
    ]


def test_made_up_ids_avoid_the_users():
    assert read_tasks([{"prompt": "a"}, {"id": "task_1", "text": "b"}]) == [Task("task_1_2", "a"), Task("task_1", "b")]


def test_records_can_be_read_again():
    assert read_styles(read_styles()) == read_styles()
    assert read_tasks(read_tasks()) == read_tasks()


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"id": "a", "text": "x"}, {"id": "a", "text": "y"}], "item 2: the id 'a' is already used in item 1"),
        ([{"id": "none", "text": "x"}], "condition with no style prompt"),
        ([{"id": "a", "text": ""}], "'text' is empty"),
        ([{"id": "none", "text": ""}], "no wording"),
        ([{"id": "a" * 201, "text": "x"}], "over the limit"),
        ([{"text": "x", "cluster": "a", "opposite": "A"}], "its own opposite"),
        ([{"text": "x", "opposite": "verbos"}, {"text": "y", "cluster": "verbose"}], "did you mean 'verbose'"),
        (["x"] * 1001, "limit of 1,000 rows"),
        ([], "no rows"),
    ],
)
def test_unclear_styles_are_refused(rows, cause):
    with pytest.raises(StylescopeError, match=cause):
        read_styles(rows)


@given(st.lists(st.sampled_from("abc")), st.integers(1, 20))
def test_a_limit_keeps_categories_level_and_only_grows(categories, limit):
    tasks = [Task(str(number), "text", category) for number, category in enumerate(categories)]
    chosen = balanced(tasks, limit)
    counts = Counter(task.category for task in chosen)
    assert len(chosen) == min(limit, len(tasks))
    assert all(counts[name] >= min(total, max(counts.values()) - 1) for name, total in Counter(categories).items())
    assert set(chosen) <= set(balanced(tasks, limit + 1))
    assert balanced(tasks, None) == tasks
