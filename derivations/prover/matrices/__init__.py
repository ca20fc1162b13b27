"""Matrices of symbolic size, as polynomials in letters that do not commute."""
