import subprocess
import sys

SCRIPT = """
import sys, tailcast
from numba.core.dispatcher import Dispatcher
from tailcast.analyses import get_analysis

def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("tailcast.")]
    kernels = {v for module in modules for v in vars(module).values() if isinstance(v, Dispatcher)}
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

def run(name, **changes):
    tailcast.run(name, get_analysis(name).example | changes, tailcast.sample_datasets())

run("quantile")
run("encompassing")
warm = compiled()
for dynamics in ("none", "asymmetric"):
    quick = {"dynamics": dynamics, "levels": [0.05], "benchmarks": []}
    run("quantile", **quick, predictors={}, initial=-1)
    run("quantile", **quick, joint=True, initial="iterated")
run("encompassing", horizon=3, keep_constant=True)
assert compiled() == warm, compiled() - warm
"""


def test_the_examples_compile_every_kernel_that_other_specs_need():
    """The static solver is reached through the encompassing example."""
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
