"""Is this right? Proofs, certified solvers and code checks for stochastic control and learning."""

__version__ = "0.1.0"
