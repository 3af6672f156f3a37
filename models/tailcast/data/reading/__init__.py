"""From the bytes of a file to a dataset: grid, blocks, header, dates, values, calendar."""
