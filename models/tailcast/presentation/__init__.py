"""Results for people and programs to read: wording, tables as text, charts and HTML."""
