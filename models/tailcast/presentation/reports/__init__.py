"""Results as HTML: the parts that the dashboard shows, and the self-contained report."""
