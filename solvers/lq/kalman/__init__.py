"""Kalman filtering and smoothing, and LQG."""
