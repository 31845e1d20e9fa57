from contextlib import contextmanager
from dataclasses import replace
from threading import Thread
from types import SimpleNamespace

import pytest
from browser import AWKWARD
from tiny import some_slider

import stylescope as ss
from stylescope.serve.app import address, listen, serving
from stylescope.serve.shelf import Shelf
from stylescope.serve.worker import Worker


@pytest.fixture(scope="session")
def start_server(tiny_folder, tmp_path_factory):
    @contextmanager
    def start(key=None):
        model, folder = ss.load_model(tiny_folder, "torch", "float32"), tmp_path_factory.mktemp("sliders")
        sliders = {"warm": some_slider(model, 0), "dry": replace(some_slider(model, 1), source=AWKWARD)}
        for name, slider in sliders.items():
            slider.save(folder / f"{name}.safetensors")
        worker, shelf = Worker(model), Shelf(model, [folder / "warm.safetensors"], folder)
        with listen("127.0.0.1", 0, key) as listener, serving(worker, shelf, listener, key):
            (thread := Thread(target=worker.run)).start()
            try:
                yield SimpleNamespace(url=address(listener), worker=worker, shelf=shelf, **sliders)
            finally:
                worker.stopped = True
                thread.join()

    return start


@pytest.fixture(scope="module")
def server(start_server):
    with start_server() as running:
        yield running
