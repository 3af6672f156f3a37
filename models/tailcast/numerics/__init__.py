"""Arrays in, arrays out: regression, resampling, solvers and support for kernels."""
