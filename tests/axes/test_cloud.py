from dataclasses import replace

import numpy as np
import pytest

import stylescope as ss
from stylescope.axes.cloud import saved_clouds
from stylescope.axes.discover import read_prompts, start_run


def test_activations_equal_a_second_pass_over_each_reply(tiny_model):
    cloud = ss.sample_cloud(tiny_model, "Describe the ocean.", samples=6, max_new_tokens=12)
    prompts = tiny_model.chat.prompts([cloud.prompt]) * len(cloud.texts)
    again = [reading.pooled[0] for reading in tiny_model.read(prompts, cloud.token_ids, [tiny_model.n_blocks - 2])]
    np.testing.assert_allclose(cloud.activations, again, atol=1e-3)
    assert cloud.texts == [tiny_model.chat.decode(ids) for ids in cloud.token_ids]


def test_a_seed_repeats_its_samples_whatever_shares_the_batch(tiny_model, tmp_path):
    alone = ss.sample_cloud(tiny_model, "Hello.", samples=4, max_new_tokens=8, seed=1)
    with start_run(tiny_model, tmp_path, samples=6, max_new_tokens=8) as run:
        clouds = saved_clouds(run, tiny_model, read_prompts(["A much longer prompt.", "Hello."]), [0, 1])
    assert clouds[3].token_ids[:4] == alone.token_ids
    replies = [tuple(ids) for cloud in clouds for ids in cloud.token_ids]
    assert len(set(replies)) == len(replies)


def test_empty_replies_are_counted_and_left_out(tiny_model, monkeypatch):
    generate, keep = tiny_model.generate, {1, 3}

    def partly_empty(*args):
        return [
            reply if row in keep else replace(reply, token_ids=[], text="", pooled=None)
            for row, reply in enumerate(generate(*args))
        ]

    monkeypatch.setattr(tiny_model, "generate", partly_empty)
    cloud = ss.sample_cloud(tiny_model, "Hello.", samples=5, max_new_tokens=8)
    assert (cloud.empty, len(cloud.texts), cloud.activations.shape) == (3, 2, (2, 64))
    keep.clear()
    with pytest.raises(ss.StylescopeError, match="all 5 replies are empty"):
        ss.sample_cloud(tiny_model, "Hello.", samples=5, max_new_tokens=8)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"prompt": " "}, "prompt is empty"),
        ({"prompt": "x" * 3000}, "past the context"),
        ({"samples": 0}, "samples is 0"),
        ({"samples": 10**9}, "1 to 10,000"),
        ({"max_new_tokens": 0}, "at least 1"),
        ({"seed": -1}, "0 or more"),
        ({"block": 4}, "no block 4"),
    ],
)
def test_bad_requests_are_refused(tiny_model, changes, cause):
    with pytest.raises(ss.StylescopeError, match=cause):
        ss.sample_cloud(tiny_model, **{"prompt": "Hello.", **changes})
