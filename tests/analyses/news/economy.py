"""A simulated economy with a survey, and short ways to run the analysis on it."""

import numpy as np
import pandas as pd

import tailcast
from testbed.peers.news import NAMES, simulate

TRUTH = dict(zip(NAMES, (0.85, -0.4, 0.6, 0.9, 0.92, 0.7, 0.8, -0.1, 0.3), strict=True))
SPEC = {"growth": "us.growth", "survey": "us.survey", "particles": 500, "compare": False}
FIXED = {
    "news_accuracy": TRUTH["chi"],
    "priors": {name: value for name, value in TRUTH.items() if name != "chi"},
}


def economy(quarters=60, start="1990Q1", seed=3, **truth):
    parameters = np.array(list((TRUTH | truth).values()))
    columns = simulate(parameters, quarters, np.random.default_rng(seed))
    frame = pd.DataFrame(dict(zip(("growth", "survey", "state"), columns, strict=True)))
    return frame.set_axis(pd.period_range(start, periods=quarters, freq="Q")).astype(float)


def run_news(frame, threads=1, **fields):
    return tailcast.run("news", SPEC | fields, {"us": frame}, threads=threads)
