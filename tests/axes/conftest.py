import shutil

import pytest

import stylescope as ss

PROMPTS = ["Describe the ocean.", "Write to my neighbour."]
SMALL = {"samples": 8, "max_new_tokens": 8}


@pytest.fixture(scope="session")
def axes_run(tiny_model, tmp_path_factory):
    """Two prompts and two seeds. Tests that write use `axes_copy`."""
    return ss.find_axes(tiny_model, PROMPTS, tmp_path_factory.mktemp("axes") / "run", seeds=2, **SMALL)


@pytest.fixture
def axes_copy(axes_run, tmp_path):
    return shutil.copytree(axes_run.folder, tmp_path / "run")


@pytest.fixture
def rerun(tiny_model):
    """Repeat the call that made `axes_run`, with changes."""
    return lambda folder, **changes: ss.find_axes(
        **{"model": tiny_model, "prompts": PROMPTS, "out": folder, "seeds": 2, **SMALL, **changes}
    )


@pytest.fixture(scope="session")
def other_folder(tmp_path_factory):
    """Another model of the very same shape."""
    from tiny import save_tiny

    return save_tiny(tmp_path_factory.mktemp("other"), seed=1)
