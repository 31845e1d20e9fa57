from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import stylescope as ss
from stylescope.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def user_cache(tmp_path_factory):
    """No test reads or writes the user's own cache or data folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tiny import save_tiny

    return save_tiny(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_model(tiny_folder):
    return ss.load_model(tiny_folder, backend="torch", dtype="float32")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def cases():
    """Small model-written files, each of a kind that is easy to misread."""
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def cli():
    return lambda *args, stdin=None: CliRunner().invoke(main, [str(arg) for arg in args], stdin, catch_exceptions=False)
