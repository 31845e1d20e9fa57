import runpy
from pathlib import Path

import numpy as np
from click.testing import CliRunner


def script(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "experiments" / f"{name}.py"))


def test_recovery_is_not_shrunk_by_noise_or_raised_by_other_changes():
    rng = np.random.default_rng(0)
    effect, other = np.eye(50)[:2]
    prompt, vector = (mean + 0.3 * rng.normal(size=(4, 100, 50)) for mean in (effect, 0.5 * effect + other))
    share = script("prompt_or_vector")["recovery"](vector, prompt)
    assert 0.4 < share.low < 0.5 < share.high < 0.6


def test_the_pole_check_and_the_rediscovery_study_share_a_folder(tiny_folder, tmp_path):
    common = ["--model", str(tiny_folder), "--prompts", "2", "--max-new-tokens", "4", "--out", str(tmp_path)]
    for name, options, finding in (
        ("pole_separation", [], "Median separation"),
        ("sampling_reveals_style", ["--seeds", "2", "--named-prompts", "0"], "between unrelated prompts"),
    ):
        assert finding in CliRunner().invoke(script(name)["main"], common + options, catch_exceptions=False).stdout
