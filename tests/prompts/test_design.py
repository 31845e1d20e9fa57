from collections import Counter

import pytest

from stylescope.errors import StylescopeError
from stylescope.prompts.design import plan_demo, plan_sweep


def test_the_built_in_design_is_the_posts_and_a_limit_keeps_it_balanced():
    design = plan_sweep(limit=30, replies=12)
    assert (len(design.styles), len(design.placebos), design.styles[0].id) == (37, 3, "none")
    assert [len(tasks) for tasks in design.categories.values()] == [5] * 6
    assert set(Counter(design.tasks[task].category for task in design.reply_tasks).values()) == {2}
    assert len(design.opposites) == 6


def test_the_demo_has_synonyms_opposites_and_tasks_enough_for_verdicts():
    design = plan_demo()
    assert (len(design.styles), len(design.tasks), len(design.categories), len(design.opposites)) == (9, 16, 0, 2)


def test_added_placebos_avoid_the_users_ids_and_wordings():
    design = plan_sweep([{"id": "placebo_1", "text": "Be brief."}, {"text": "See below."}], ["A task"])
    assert len(design.placebos) == 8
    assert len({style.id for style in design.styles}) == len({style.text for style in design.styles}) == 11


def test_a_repeated_task_counts_once():
    design = plan_sweep(["Be brief."], ["One", "Two", "One"])
    assert ([task.text for task in design.tasks], design.repeats) == (["One", "Two"], 1)


@pytest.mark.parametrize(("n_styles", "n_tasks", "cure"), [(200, 1, "fewer wordings"), (91, 1001, "--limit 1000")])
def test_a_design_past_the_limits_is_refused(n_styles, n_tasks, cure):
    with pytest.raises(StylescopeError, match=cure):
        plan_sweep([f"Style {n}" for n in range(n_styles)], [f"Task {n}" for n in range(n_tasks)])
