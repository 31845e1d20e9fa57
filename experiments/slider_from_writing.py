"""Is a slider from 20 samples nearer their writer's manner than the same samples pasted into the prompt?

    python experiments/slider_from_writing.py HuggingFaceTB/SmolLM2-360M-Instruct answers.jsonl Meta-Llama-3-8B-Instruct

The file has `question`, `text` and `writer`, such as several models' outputs from github.com/tatsu-lab/alpaca_eval.
The judge is a classifier of the writers by their common words and marks, trained on other questions.
"""

from pathlib import Path

import click
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import stylescope as ss
from stylescope import stats
from stylescope.inputs import read_rows

SAMPLES, QUESTIONS, TOKENS = 20, 16, 80


@click.command(help=__doc__)
@click.argument("name", metavar="MODEL")
@click.argument("answers", type=Path)
@click.argument("writer")
def main(name: str, answers: Path, writer: str) -> None:
    model, rows = ss.load_model(name), list(read_rows(answers, ["question", "text", "writer"]))
    for row, ids in zip(rows, model.chat.encode([row["text"] for row in rows]), strict=True):
        # Cut, so that length tells the judge nothing, and the pasted samples fit.
        row["text"] = model.chat.text(ids[:TOKENS])
    own = [row for row in rows if row["writer"] == writer and len(row["question"]) < 150]
    samples, unseen = own[:SAMPLES], own[-QUESTIONS:]
    others = [row for row in rows if row["question"] not in {one["question"] for one in samples + unseen}]
    words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]|\n", ngram_range=(1, 2), min_df=0.03, lowercase=False)
    judge = make_pipeline(words, LogisticRegression(alpha=0.1, max_iter=1000))
    judge.fit([row["text"] for row in others], [row["writer"] for row in others])

    slider = ss.fit_slider(model, samples=[row["text"] for row in samples])
    pasted = "Write in the manner of these samples.\n\n" + "\n\n---\n\n".join(row["text"] for row in samples)
    questions = [row["question"] for row in unseen]
    chats = [[{"role": "system", "content": pasted}, {"role": "user", "content": question}] for question in questions]
    ways = {
        "The writer": [row["text"] for row in unseen],
        "Plain": [reply.text for reply in ss.generate(model, questions, TOKENS)],
        "Pasted": [reply.text for reply in ss.generate(model, chats, TOKENS)],
        "Slider": [reply.text for reply in ss.generate(model, questions, TOKENS, slider=slider)],
    }
    scores = {way: judge.predict_proba(texts)[:, list(judge.classes_).index(writer)] for way, texts in ways.items()}
    for way, texts in ways.items():
        click.echo(f"{way}: judged the writer's {stats.mean_interval(scores[way]).text('.0%')}")
        click.echo("\n".join(f"    {text[:140]!r}" for text in texts[:4]))
    click.echo(f"Slider less pasted: {stats.mean_interval(scores['Slider'] - scores['Pasted']).text('+.0%')}")


if __name__ == "__main__":
    main()
