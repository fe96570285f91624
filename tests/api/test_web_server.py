"""The manual's web application, behind a real server that forks its workers."""

import http.client
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import limesweep

pytest.importorskip("gunicorn")

PAGE = (Path(__file__).parents[2] / "docs/how-to/serve.md").read_text()
ROW = {"age": 30, "job": "clerk", "opened": "2021-03-04"}


def example(word):
    [code] = [code for code in re.findall(r"^```\w+\n(.*?)^```", PAGE, re.M | re.S) if word in code]
    return code


def post(port, body):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=200)) as connection:
        text = body if isinstance(body, bytes) else json.dumps(body)
        connection.request("POST", "/explain", text, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, json.load(response)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An explainer, and a function that posts to a server with its pickle."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("server")
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 60, 300),
            "job": pd.Categorical(rng.choice(["clerk", "cook"], 300)),
            "opened": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, 300), "D"),
        }
    )
    target = table.age / 20 + (table.job == "cook") + (table.opened > "2021") + rng.normal(size=300) > 3
    years = FunctionTransformer(lambda rows: rows.assign(opened=rows.opened.dt.year))
    model = make_pipeline(years, LGBMClassifier(n_estimators=10, verbose=-1)).fit(table, target)
    explainer = limesweep.Explainer(model, table)
    with chdir(folder):
        exec(example("pickle.dumps"), {"explainer": explainer, "X_test": table})
    (folder / "app.py").write_text(example("Flask(__name__)"))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        command = shlex.split(example("gunicorn").replace("127.0.0.1:8000", f"fd://{number}"))
        environment = os.environ | {"XDG_RUNTIME_DIR": str(folder)}  # for gunicorn's own files
        server = subprocess.Popen(
            [sys.executable, "-m", *command], cwd=folder, env=environment, pass_fds=[number], process_group=0
        )
    with server:
        yield explainer, partial(post, port)
        os.killpg(server.pid, signal.SIGKILL)  # with its workers, whose own exit takes seconds


@pytest.mark.filterwarnings("ignore:.*the training data lacks")
def test_the_workers_give_the_explainer_s_reasons(served):
    explainer, ask = served
    changes = [{}, {"age": None}, {"job": "pilot"}, {"job": None}, {"opened": None}, {"opened": "2020-02-02"}]
    rows = [ROW | change for change in changes]
    table = pd.DataFrame(rows).astype({"opened": "datetime64[s]"})
    expected = explainer.explain(table, k=4)

    with ThreadPoolExecutor(4) as clients:
        statuses, answers = zip(*clients.map(ask, rows), strict=True)

    assert set(statuses) == {200}
    assert {"age=missing", "job=pilot", "opened=2021-03-04"} <= set(expected.condition)
    reasons = [reason for answer in answers for reason in answer]
    assert [each["condition"] for each in reasons] == expected.condition.tolist()
    assert [each["weight"] for each in reasons] == pytest.approx(expected.weight.tolist(), abs=1e-14)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"age": ', 400, "could not understand"),
        ({"age": 30}, 422, "'job', 'opened'"),
        (ROW | {"age": "old"}, 422, "'old'"),
        (ROW | {"age": 10**400}, 422, "'age'"),
        (ROW | {"job": ["cook"]}, 422, "'job'"),
        (ROW | {"opened": "03/04/2021"}, 422, "03/04/2021"),
        ([ROW], 422, "one JSON object"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_bad_request_is_told_its_cause(served, body, status, cause):
    _, ask = served
    found, answer = ask(body)
    assert (found, cause in answer["error"]) == (status, True), answer
    assert ask(ROW)[0] == 200


@pytest.mark.parametrize(("rows", "cause"), [([], "no rows"), ([ROW, 3], "row_id 1 should be a dictionary")])
def test_a_list_that_is_not_of_rows_is_refused(served, rows, cause):
    explainer, _ = served
    with pytest.raises(limesweep.InputError, match=cause):
        explainer.explain(rows)
