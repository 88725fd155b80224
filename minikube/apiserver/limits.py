"""How much one caller may ask for. docs/rest.md lists these for users."""

OBJECT_BYTES = 3 << 20
APPLY_BYTES = 32 << 20
APPLY_DOCUMENTS = 5000
HEADER_BYTES = 1 << 20
# Watches, logs and other streams do not count.
REQUESTS_IN_FLIGHT = 600
PROXIED_BODY_BYTES = 32 << 20
FORWARDED_CONNECTIONS = 1000  # In one port-forward.
# How long a client may take to send its body, and a watcher to take one write.
STALL_SECONDS = 60
