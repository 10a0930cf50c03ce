from signoff.cli.common import print_table

HEADERS = ("ID", "FOR", "NOTE")
ROWS = [("a1", "山田", "[bold]two words"), ("b22", None, "a\nb")]


def test_columns_line_up_on_the_screen_and_cells_stay_text(capsys):
    print_table(HEADERS, ROWS)
    lines = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    assert lines[:2] == ["ID   FOR   NOTE", "a1   山田  [bold]two words"]
    assert len(lines) == 3 and lines[2].startswith("b22        a")


def test_a_table_that_is_wider_than_the_terminal_is_folded(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "22")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("LINES", "24")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    print_table(HEADERS, ROWS)
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 22 and lines[2].strip() == "words"
