"""What the verbs mean, with no transport in sight. The HTTP layer and the in-process client both call this."""
