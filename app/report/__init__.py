"""What `bellproof verify` selects, runs and prints."""
