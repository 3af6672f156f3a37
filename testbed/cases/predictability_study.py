"""Published figures for the predictability analysis, beside what its presets give."""

import json
from typing import NamedTuple

import tailcast
from testbed.paper_data import paper_datasets
from testbed.reference_data import PRESETS


class Figure(NamedTuple):
    name: str
    printed: str
    ours: float

    @property
    def agrees(self):
        return f"{self.ours:.{len(self.printed.partition('.')[2])}f}" == self.printed


def run_preset(name, *datasets, **changes):
    preset = json.loads((PRESETS / f"{name}.json").read_text())
    return tailcast.run(preset["analysis"], preset["spec"] | changes, paper_datasets(*datasets))


def ivx_figures():
    """Kostakis, Magdalinos and Stamatogiannis (2015)."""
    single = run_preset("predictability_ivx", "kostakis")["regressions"]
    single = single.set_index(["predictor", "horizon"])
    joint = run_preset("predictability_ivx_joint", "kostakis")["joint"]
    return [
        Figure("DP, slope", "0.006489", single["ivx_slope"]["dp", 1]),
        Figure("DP, Wald", "2.031", single["ivx_wald"]["dp", 1]),
        Figure("DP at horizon 4, slope", "0.006931", single["ivx_slope"]["dp", 4]),
        Figure("DP at horizon 4, Wald", "2.271", single["ivx_wald"]["dp", 4]),
        Figure("DE, Wald", "0.393", single["ivx_wald"]["de", 1]),
        Figure("DP with TBL, joint Wald", "3.644", joint["ivx_wald"].item()),
    ]


def rapach_zhou_figures(**changes):
    """Rapach and Zhou (2013), forecasts of 1957 to 2010."""
    scores = run_preset("predictability_rapach_zhou", "rapach_zhou", **changes)["scores"]
    scores = scores.set_index("method")
    printed = {
        "dp": ("-0.05", "0.10"),
        "dy": ("-0.37", "0.07"),
        "svar": ("0.32", "0.17"),
        "tbl": ("-0.01", "0.09"),
        "tms": ("0.06", "0.16"),
        "equal_weight": ("0.44", "0.03"),
    }
    return [
        figure
        for method, (r2, p) in printed.items()
        for figure in (
            Figure(f"`{method}`, R2 in percent", r2, 100 * scores["r2_oos"][method]),
            Figure(f"`{method}`, Clark-West p", p, scores["clark_west_p"][method]),
        )
    ]
