"""Building images from Dockerfiles, on mkube's own runtime. Where Docker's builders differ, it follows BuildKit."""
