import json

import pytest
from toy_corpus import QUICK, toy_corpus

from stylescope import corpus


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "traces.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in toy_corpus()))
    return path


@pytest.fixture(scope="session")
def fitted(tiny_model, corpus_file, tmp_path_factory):
    return corpus.fit_styles(tiny_model, corpus_file, tmp_path_factory.mktemp("fitted"), QUICK)


@pytest.fixture(scope="session")
def styles(fitted, tiny_model):
    return corpus.load_corpus_styles(fitted.folder, tiny_model)


@pytest.fixture(scope="session")
def weighted(styles, corpus_file, tmp_path_factory):
    return corpus.write_weights(styles, corpus_file, tmp_path_factory.mktemp("weighted"))


@pytest.fixture(scope="session")
def tuned(tiny_model, weighted, tmp_path_factory):
    settings = corpus.TrainSettings(epochs=0.2, lora_rank=2)
    return corpus.finetune(tiny_model, weighted.folder, tmp_path_factory.mktemp("tuned"), settings)
