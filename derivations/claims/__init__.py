"""The machinery behind derivation scripts: stating claims, finding them, and judging them."""
