"""What tests and benchmarks measure with: real servers, peers, and cases with known answers."""
