"""One package per analysis; each exports `ANALYSIS`."""
