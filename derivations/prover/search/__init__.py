"""Exact points that meet the hypotheses: witnesses, audits of a proof, and counterexamples."""
