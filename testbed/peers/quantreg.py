"""R's quantreg package, run through Rscript where it is installed."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np


@cache
def has_quantreg() -> bool:
    command = ["Rscript", "-e", "library(quantreg)"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def run_quantreg(script: str, regressors: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The numbers that `script` evaluates to, given `y` and the matrix `x` without a constant."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "data.txt", np.column_stack([target, regressors]))
        (Path(folder) / "run.R").write_text(
            "suppressMessages(library(quantreg)); options(warn = -1)\n"
            'data <- as.matrix(read.table("data.txt")); y <- data[, 1]\n'
            "x <- data[, -1, drop = FALSE]\n"
            f'cat(sprintf("%.17g", local({{\n{script}\n}})))\n'
        )
        done = subprocess.run(["Rscript", "run.R"], cwd=folder, capture_output=True, check=True)
    return np.array(done.stdout.split(), dtype=np.float64)


def rolling_fit_seconds(regressors: np.ndarray, target: np.ndarray, size: int, levels) -> float:
    """The least time for one `rq.fit.br` call, with the windows cut beforehand."""
    script = f"""
    windows <- lapply(seq_len(length(y) - {size} + 1), function(first) {{
      rows <- first:(first + {size} - 1); list(cbind(1, x[rows, ]), y[rows]) }})
    levels <- c({", ".join(map(str, levels))})
    once <- function() system.time(
      for (w in windows) for (level in levels) rq.fit.br(w[[1]], w[[2]], level))[["elapsed"]]
    min(replicate(3, once())) / length(windows) / length(levels)
    """
    return float(run_quantreg(script, regressors, target)[0])
