"""OCI images: pull, load, unpack."""
