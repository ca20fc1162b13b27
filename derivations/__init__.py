"""What is true: the prover, and one derivation script a topic."""
