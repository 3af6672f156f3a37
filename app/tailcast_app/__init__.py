"""HTTP routes, pages and the command line."""

# Imported first, because it sets thread counts that NumPy reads only once.
import tailcast_workers  # noqa: F401
