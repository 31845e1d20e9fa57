"""Fit, train and evaluate. As a script, the last process is killed outright at step `argv[3]` of the training."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

from toy_corpus import QUICK, toy_corpus

import stylescope as ss
from stylescope import corpus, launch
from stylescope.corpus import training


def chain(model_folder, out):
    model = ss.load_model(model_folder, "torch", "float32")
    settings = replace(QUICK, styles=3, pairs=3, encoder_lora_rank=2, decoder_lora_rank=2, label_column=None)
    corpus.fit_styles(model, toy_corpus(9), out / "fit", settings)
    styles = ss.load_corpus_styles(out / "fit", backend="torch", dtype="float32")
    corpus.write_weights(styles, toy_corpus(9)[1:], out / "data")
    corpus.finetune(model, out / "data", out / "tuned", corpus.TrainSettings(batch_size=5, lora_rank=0))
    tuned = ss.load_model(out / "tuned", "torch", "float32")
    tuned.batch_size = lambda _: 4
    corpus.evaluate([tuned], [{"question": "New?", "answer": "1"}], out / "eval", samples=12, max_new_tokens=4)


if __name__ == "__main__":
    step_end = training._Progress.on_step_end

    def die_or_go_on(progress, *args, **options):
        if progress.steps == 6 and len(progress.history) == int(sys.argv[3]) and launch.rank() == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        step_end(progress, *args, **options)

    training._Progress.on_step_end = die_or_go_on
    chain(sys.argv[1], Path(sys.argv[2]))
