import click
import pytest

from stylescope.cli import main, options


def commands(group):
    context = click.Context(group)
    for command in (group.get_command(context, name) for name in group.list_commands(context)):
        yield from commands(command) if isinstance(command, click.Group) else [command]


def test_every_command_checks_for_repeated_options():
    assert {type(command) for command in commands(main)} == {options.Command}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("steer run --axis 1 --axis 2 Hi", "--axis is given 2 times"),
        ("axes Hi --count 1 --axes=2 --out run", "--count is given 2 times"),
        ("corpus fit - --out a --out b", "--out is given 2 times"),
        ("corpus fit - --out run --loss content=1 --loss content=2", "sets content more than once"),
        ("measure - --column a --column text=b", "sets text more than once"),
        ("measure - --column question=b", "no question column is read here"),
        ("sweep --styles - --column a --out run", "named for --tasks, which is not given"),
        ("corpus train - --out run --epochs 1e300", "epochs is 1e+300; give a finite number from 1e-12 to 1,000"),
        ("corpus train - --out run --lora-rank 100000000", "from 0 to 1,024"),
        ("corpus fit - --out run --pairs 100000000", "from 2 to 4,096"),
    ],
)
def test_an_option_is_used_or_refused(cli, args, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(*args.split())
    assert result.exit_code and cause in result.output.splitlines()[-1] and not list(tmp_path.iterdir())


def test_repeated_files_are_all_read(cli, tiny_folder, cases, tmp_path):
    (tmp_path / "more.csv").write_text("wording\nBe kind.\n")
    tasks = "--tasks", cases / "turns.jsonl", "--tasks", "-"
    styles = "--styles", tmp_path / "more.csv", "--style-column", "wording"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stylescope.report.write_report", lambda folder: folder)
        small = "--max-new-tokens", 0, "--model", tiny_folder, "--out", tmp_path / "run"
        assert "this run has 3," in cli("sweep", *tasks, *styles, *small, stdin="Why?\n").stdout
