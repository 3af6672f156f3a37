"""The news model on GDP as it was published."""
