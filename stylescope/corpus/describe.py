"""What a fit found: each style's share, name, profile and typical traces, and scores on held-out questions."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from stylescope import launch
from stylescope.corpus import recovery
from stylescope.corpus.features import unit
from stylescope.corpus.fitted import Fitted
from stylescope.corpus.phrases import telltale_phrases
from stylescope.corpus.records import Style
from stylescope.corpus.traces import exclusions
from stylescope.naming import name_difference
from stylescope.results import Table
from stylescope.store import Batch, RunFolder, content_key
from stylescope.text.surface import FORMATTING_FEATURES, SURFACE_FEATURES, formatting_features, surface_features
lazy from stylescope.engine.model import Model

_TYPICAL = 4
_MAP_POINTS = 800
_SHOWN_CHARACTERS = 1500


def describe(
    run: RunFolder, fitted: Fitted, model: Model, name_styles: bool
) -> tuple[dict[str, Any], dict[str, Table]]:
    corpus, traces = fitted.corpus, fitted.corpus.traces
    count = len(fitted.arrays["mixture_weights"])
    styles = fitted.styles()
    sample = np.concatenate([corpus.held_out, corpus.training])
    z = unit(fitted.code("style", sample))
    closeness = z @ unit(fitted.arrays["mixture_means"]).T
    typical = []
    for style in range(1, count + 1):
        ranked = sample[np.argsort(-closeness[:, style - 1], kind="stable")]
        typical.append(ranked[styles[ranked] == style][:_TYPICAL])
    names = _names(run, model, fitted, typical) if name_styles else ["unnamed"] * count

    texts = traces.texts(sample)
    surface = np.concatenate([surface_features(texts), formatting_features(texts)], 1)
    scaled = (surface - surface.mean(0)) / (surface.std(0) + 1e-9)
    present = np.bincount(np.unique(np.stack([traces.questions, styles]), axis=1)[0])
    shown = sample[:_MAP_POINTS]
    places = PCA(3, svd_solver="full").fit_transform(z[:_MAP_POINTS])
    tables: dict[str, Table] = {
        "styles": [
            {
                "style": style,
                "name": name,
                "traces": int((styles == style).sum()),
                "share": (styles == style).mean(),
                "mean_tokens": fitted.lengths[styles == style].mean(),
            }
            for style, name in enumerate(names, 1)
        ],
        "profile": [
            {"style": style, "feature": feature, "mean": mean, "z_score": score}
            for style in range(1, count + 1)
            for feature, mean, score in zip(
                SURFACE_FEATURES + FORMATTING_FEATURES,
                surface[styles[sample] == style].mean(0),
                scaled[styles[sample] == style].mean(0),
                strict=True,
            )
        ],
        "phrases": telltale_phrases(texts, styles[sample]),
        "typical": [
            {"style": style, **_shown(traces[index], _SHOWN_CHARACTERS)}
            for style, own in enumerate(typical, 1)
            for index in own[:3]
        ],
        "map": [
            {"style": styles[index], **dict(zip("xyz", place, strict=True)), **_shown(traces[index], 300)}
            for index, place in zip(shown, places, strict=True)
        ],
        "styles_per_question": [
            {"styles": number, "questions": int((present == number).sum())} for number in range(1, count + 1)
        ],
        "style_count": fitted.choice,
        "losses": [{"step": step, **losses} for step, losses in enumerate(fitted.history, 1)],
    }
    summary: dict[str, Any] = {
        "model": model.name,
        "n_traces": len(traces),
        "n_questions": len(present),
        "n_held_out_questions": len(np.unique(traces.questions[corpus.held_out])),
        "n_unpaired_traces": corpus.n_unpaired,
        "n_cut_traces": int((fitted.lengths > fitted.settings.encoder_tokens).sum()),
        "excluded": dict(traces.excluded),
        "styles": tables["styles"],
        "styles_per_question": present.mean(),
        "recovery": None,
    }
    summary["findings"] = _findings(summary, tables, fitted)
    if column := fitted.settings.label_column:
        summary["recovery"], scores, findings = recovery.recover(fitted, column, styles)
        tables |= scores
        summary["findings"] += findings
    return summary, {name: table for name, table in tables.items() if table}


def _shown(row: dict[str, Any], most: int) -> dict[str, Any]:
    cut = {name: row[name][:most] + "…" * (len(row[name]) > most) for name in ("question", "text")}
    return {"row": row["row"], **cut}


def _names(run: RunFolder, namer: Model, fitted: Fitted, typical: list[np.ndarray]) -> list[str]:
    """Each style's most typical traces against the least similar answers to the same questions, so that the name is
    not their topic's. No two styles get one name."""
    traces = fitted.corpus.traces

    def unlike(trace: int) -> int:
        answers = np.flatnonzero(traces.questions == traces.questions[trace])
        return answers[(unit(fitted.code("style", answers)) @ fitted.code("style", trace)).argmin()]

    contrasts = [(traces.texts(map(unlike, own)), traces.texts(own)) for own in typical]

    def name(_: list[str]) -> Batch:
        names: list[str] = []
        for others, own in contrasts:
            names.append(name_difference(namer, others, own, exclude=names).name if others != own else "plain")
        return [names], {}

    key = launch.gather(content_key(contrasts))[0]
    return run.fill("names", [key], name, batch_size=1).records([key])[0]


def _findings(summary: dict[str, Any], tables: dict[str, Table], fitted: Fitted) -> list[str]:
    chosen = ", a number chosen on held-out questions" if fitted.choice else ""
    findings = [
        f"{summary['n_traces']:,} traces of {summary['n_questions']:,} questions fall into "
        f"{len(summary['styles'])} styles{chosen}. A question's answers show {summary['styles_per_question']:.1f} "
        "of them on average.",
        *(
            f"Style {style.number}, {style.name}, is {style.share:.0%} of the traces. {style.difference()}"
            for style in Style.all_from(tables)
        ),
        *exclusions(summary["excluded"]),
    ]
    if fitted.choice and min(row["sharing"] for row in fitted.choice) >= 1:
        findings.append(
            "Answers to one question share a style at least as often as any two traces do, so these styles partly "
            "follow the questions, and their number is a weak guess; set it if you know it."
        )
    if summary["n_cut_traces"]:
        findings.append(
            f"The encoder read only the first {fitted.settings.encoder_tokens:,} tokens of "
            f"{summary['n_cut_traces']:,} longer traces."
        )
    if summary["n_unpaired_traces"]:
        findings.append(
            f"{summary['n_unpaired_traces']:,} traces are their question's only answer, or copies of it: "
            "labelled, but not trained on."
        )
    return findings
