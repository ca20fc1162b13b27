"""Robust LQR: gains whose cost bound is certified for every system near a model."""
