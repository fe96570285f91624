import pytest

from limesweep.report.phrases import wrapped


@pytest.mark.parametrize(("columns", "longest"), [(80, 79), (200, 99)])
def test_sentences_fit_the_terminal(monkeypatch, columns, longest):
    monkeypatch.setenv("COLUMNS", str(columns))
    assert max(map(len, wrapped("word " * 50).splitlines())) == longest
