"""The series expression language, such as `log(gw.d12 / gw.price)`."""

from tailcast.data.expressions.evaluation import columns_used, evaluate

__all__ = ["columns_used", "evaluate"]
