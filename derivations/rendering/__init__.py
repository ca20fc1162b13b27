"""Formulas, derivations and verdicts as text, Markdown and LaTeX."""
