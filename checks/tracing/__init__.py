"""Proving a function by running it on symbols."""
