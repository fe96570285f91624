import csv
import io
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from limesweep.cli.output.formats import write_csv

CELLS = [st.floats(), st.integers(-(2**63), 2**63 - 1), st.booleans(), st.text('a=-+@,"\r\n\t nul\u00fc')]
COLUMNS = st.sampled_from([*CELLS, st.one_of(CELLS)]).flatmap(
    lambda cells: st.lists(st.none() | cells, min_size=3, max_size=3)
)


@given(st.lists(COLUMNS, min_size=1, max_size=3))
def test_a_csv_gives_back_exact_numbers_and_text_that_is_no_formula(columns):
    rows = list(zip(*columns, strict=True))
    write_csv(stream := io.StringIO(newline=""), ["=name"] * len(columns), [rows[:2], [], rows[2:]])

    heading, *found = csv.reader(io.StringIO(stream.getvalue(), newline=""))
    assert heading == ["'=name"] * len(columns)
    for row, texts in zip(rows, found, strict=True):
        for cell, text in zip(row, texts, strict=True):
            if isinstance(cell, float):
                assert repr(float(text)) == repr(cell)
            elif isinstance(cell, str) and cell[:1] in tuple("=-+@\t\r"):
                assert text == f"'{cell}"
            else:
                assert text == ("" if cell is None else str(cell))


def test_a_full_disk_is_one_error_that_names_the_file_and_keeps_the_old_one(tmp_path):
    script = """if True:
        import pathlib, random, resource
        from limesweep.cli.output.exports import exporter

        for limit, n_rows in ((2_000, 1), (10_000, 10_000), (40_000, 500)):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            for name in ("x.xlsx", "x.csv", "x.json", "x.parquet"):
                rows = [[random.randbytes(limit // n_rows + 9).hex()] for _ in range(n_rows)]
                try:
                    exporter(pathlib.Path(name))(["a"], [rows])
                except OSError as error:
                    print(error.errno, error.filename)
    """
    (tmp_path / "x.xlsx").write_text("old")

    done = subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )

    assert (done.stdout, done.stderr) == ("27 x.xlsx\n27 x.csv\n27 x.json\n27 x.parquet\n" * 3, "")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"x.xlsx": "old"}
