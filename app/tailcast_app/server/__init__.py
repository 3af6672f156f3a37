"""The API and the pages as one service, behind one gate."""
