"""Agreement, size and power studies. Each module has `TITLE` and `report()`."""
