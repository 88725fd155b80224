"""What the kubectl-like verbs share: the connection, naming objects, and printing them."""
