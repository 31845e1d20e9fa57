from pathlib import Path

import click

from stylescope.cli import options
from stylescope.cli.output import finish, say, shortened
lazy from stylescope.prompts.audit.run import plan_audit, run_audit


@options.command()
@click.argument("file", type=options.FILE)
@options.tasks
@click.option("--limit", type=click.IntRange(1), help="Use this many tasks.  [default: 15 built in, or all of --tasks]")
@options.max_new_tokens(256, least=1, help="Longest reply. A rule about endings needs replies that end.")
@click.option("--out", type=options.FOLDER, help="Keep the run here, with a report; the same command resumes it.")
@options.as_json
@options.model()
def audit(
    file: Path,
    tasks: tuple[str, ...],
    column: dict[str, str],
    limit: int | None,
    max_new_tokens: int,
    out: Path | None,
    as_json: bool,
    model: options.ModelChoice,
) -> None:
    """Say which lines of a system prompt matter, and propose a shorter one.

    FILE is the prompt, as text or Markdown. It is never changed.

    \b
    Example:
      stylescope audit prompt.md --tasks chats.jsonl --out runs/audit
    """
    rules, chosen = plan_audit(file, options.files_if_given(tasks, column, "--tasks"), limit)
    result = run_audit(model.load(), rules, chosen, out, max_new_tokens)
    if not as_json:
        for line in result.summary["lines"]:
            say(f"{line['line']:>3} {line['verdict']:<12}{shortened(line['text'])}")
            if line["verdict"] != "idle":
                say(f"{'':16}{line['reason']}")
        if 0 < len(result.summary["shorter"]["lines"]) < len(rules):
            say(f"\nShorter prompt:\n{result.summary['shorter']['text']}")
        say()
    finish(result, as_json)
