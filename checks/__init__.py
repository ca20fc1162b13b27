"""Where proofs and code meet."""
