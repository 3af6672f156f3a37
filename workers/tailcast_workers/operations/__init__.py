"""The use cases: upload, submit, save, issue, and read what was issued."""
