"""What every analysis is asked and answers: specs, inputs, results and their tables."""
