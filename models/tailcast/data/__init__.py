"""File readers, calendars and the series expression language."""
