"""The Song and Tang presets, run once for the validation of both of their analyses."""

import json
from functools import cache

import tailcast
from testbed.paper_data import paper_datasets
from testbed.reference_data import ROOT


def preset(name):
    return json.loads((ROOT / f"app/tailcast_app/presets/papers/{name}.json").read_text())["spec"]


def run_news(**changes):
    datasets = paper_datasets("gdpc1", "spf", "umcsent", "usrec")
    return tailcast.run("news", preset("news") | changes, datasets)


@cache
def paper_result():
    return run_news()


def verdict(holds):
    return "reproduces" if holds else "**does not reproduce**"
