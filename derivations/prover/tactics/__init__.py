"""Proof search: cases, the use of hypotheses, inequalities and induction, on top of the normal form."""
