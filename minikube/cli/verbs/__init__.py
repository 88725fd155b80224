"""kubectl's verbs, with its flags, output and exit codes."""
