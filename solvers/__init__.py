"""What is computed. Each topic is a package of its own: `from bellproof.solvers import mdp`."""
