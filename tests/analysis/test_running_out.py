"""What `inspect` says of real lists whose samples ran out."""

from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeRegressor

import limesweep
from commands import query


def test_inspect_tells_a_row_that_ran_out_of_samples_from_a_tie(tmp_path):
    table, target = load_breast_cancer(return_X_y=True)
    model = DecisionTreeRegressor(max_depth=4, random_state=0).fit(table, target)
    grid = {"method": "converged", "max_samples": 5000}
    db = tmp_path / "x.db"
    sweep = limesweep.run(model, table, rows=8, grid=grid, seeds=2, jobs=1, progress=False, db=db)
    rows = [row["row_id"] for row in query(db, "SELECT row_id FROM explained_rows")]
    verdicts = [sweep.inspect(row, k=5).verdict[0] for row in rows]
    assert "noisy" in verdicts
    assert "tied" not in verdicts
