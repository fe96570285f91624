import html
import re
import string

import pytest
from markdown_it import MarkdownIt

from commands import invoke
from limesweep.cli.output.formats import print_rows

TEXTS = [
    *(f"{sign}a{sign} {sign * 2}b{sign * 2}" for sign in string.punctuation),
    *("<img src=x onerror=alert(1)>", "[a](b)", "![a](b)", "&amp;", r"a\|b", "end\\", "a_b_c", "é_年_"),
    r"\input{x} ^^5c",
]


def test_text_in_markdown_is_rendered_as_it_is(capsys):
    print_rows(["a|*b*", "n"], [[(text, 0.5) for text in TEXTS], [("x\ny", None)]], "markdown")
    page = MarkdownIt().enable(["table", "strikethrough"]).render(capsys.readouterr().out)
    cells = re.findall(r"<t[hd] [^>]*>(.*)</t[hd]>", page)
    assert "<" not in "".join(cells)
    assert list(map(html.unescape, cells[::2])) == ["a|*b*", *TEXTS, r"x\ny"]
    assert cells[1::2] == ["n", *["0.5"] * len(TEXTS), ""]


def test_text_in_latex_has_no_markup(capsys):
    print_rows(["a_b", "n"], [[("[1] 5% & $x^2$ \\bye{} <--~#", -0.25)], [("*", None)]], "latex")
    assert capsys.readouterr().out.splitlines() == [
        r"\begin{tabular}{lr}",
        r"\hline",
        r"a\_b & n \\",
        r"\hline",
        r"{[}1] 5\% \& \$x\textasciicircum{}2\$ \textbackslash{}bye\{\} "
        r"\textless{}-{}-\textasciitilde{}\# & -0.25 \\",
        r"{*} &  \\",
        r"\hline",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(("output_format", "line"), [("markdown", r"\| .* \|"), ("latex", r"\\.*|.* \\\\")])
def test_a_command_prints_only_the_table_for_a_document(grid_file, output_format, line):
    for command in (["status"], ["sql", "SELECT 1 AS a WHERE 0"], ["inspect", grid_file.row_id], ["report"]):
        result = invoke(*command, "--db", grid_file.db, "--format", output_format)
        assert all(re.fullmatch(line, each) for each in result.stdout.splitlines())
    assert "jaccard" in result.stdout
    assert "ridge" not in result.stdout
    assert result.stderr
