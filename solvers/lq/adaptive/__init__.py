"""Control of an unknown linear system: identification, and adaptive LQR."""
