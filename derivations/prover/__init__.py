"""The machinery behind `prove`."""
