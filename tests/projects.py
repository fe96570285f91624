"""A user's folder with data, a spec and a scoring function that files beside it can make misbehave."""

import numpy as np
import pandas as pd

from commands import invoke, rankings

MARK = 1000.0  # a value of `a` that no sample comes near

SCORING = f"""
import ctypes
import os
import signal
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def read_switches():
    return {{path.stem: path.read_text() for path in HERE.glob("*.switch")}}


def predict(frame):
    switches, started = read_switches(), time.monotonic()
    scores = 1 / (1 + np.exp(-np.clip(frame.a - 2 * frame.b + frame.a * frame.c, -30, 30).to_numpy()))
    is_neighbourhood = len(frame) > 100 and len(frame) != 3136  # the probes
    is_slow = is_neighbourhood and int(switches.get("slow_process", os.getpid())) == os.getpid()
    while is_slow and time.monotonic() - started < float(switches.get("delay", 0)):
        time.sleep(0.02)
        switches = read_switches()  # so that a test can cut a delay short
    hit = {{
        "marked": (frame.a == {MARK}).any(),
        "neighbourhoods": is_neighbourhood,
        "large": is_neighbourhood and len(frame) > 250,
        "outliers": not is_neighbourhood and frame.b.between(1.9, 5).any(),
        "everything": True,
    }}
    if hit.get(switches.get("stick")):
        (HERE / "stuck").touch()
        signal.pthread_sigmask(signal.SIG_BLOCK, {{signal.SIGINT}})
        (ctypes.PyDLL if is_neighbourhood else ctypes.CDLL)(None).sleep(1000)  # PyDLL keeps the GIL
    if "flaky" in switches and (hit["marked"] or is_neighbourhood):
        with (HERE / "calls").open("a") as calls:
            calls.write(".")
            if str(calls.tell()) in switches["flaky"].split():
                raise ConnectionError("try again")
    if hit.get(switches.get("raise")):
        raise RuntimeError("cannot score this")
    if hit.get(switches.get("crash")):
        os.abort()
    if hit.get(switches.get("nan")):
        scores[(frame.a == {MARK}).to_numpy() | is_neighbourhood] = np.nan
    if "unsteady" in switches and is_neighbourhood:
        scores = scores * (1 - 0.01 * (len(frame) % 2))
    return scores * float(switches.get("scale", 1))
"""


class Project:
    def __init__(self, folder, *, rows=12, marked=(), seeding="sequential", seeds=3, num_samples=(200,)):
        self.folder, self.spec = folder, folder / "sweep.toml"
        rng = np.random.default_rng(0)
        pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc")).to_csv(folder / "train.csv", index=False)
        explain = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
        explain.loc[list(marked), "a"] = MARK
        explain.to_csv(folder / "explain.csv", index=False)
        (folder / "scoring.py").write_text(SCORING)
        self.spec.write_text(f"""
            [data]
            path = "train.csv"
            explain = "explain.csv"
            [model]
            function = "scoring:predict"
            task = "classification"
            [grid]
            kernel_multiplier = [0.5, 1]
            num_samples = {list(num_samples)}
            [repeat]
            seeds = {seeds}
            seeding = "{seeding}"
        """)

    def clean_results(self, *options):
        invoke("run", self.spec, "--db", self.folder / "clean.db", "-j", 1, *options)
        return rankings(self.folder / "clean.db")

    def switch(self, name, value):
        draft = self.folder / "draft"
        draft.write_text(str(value))
        draft.replace(self.folder / f"{name}.switch")
