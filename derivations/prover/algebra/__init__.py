"""The normal form: the trusted core. Each rule replaces an expression by an equal one."""
