"""The daemon's part of `mkube link`. It is imported only by a cluster that has been linked."""
