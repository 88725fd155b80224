"""How much one caller may ask of a connection. docs/rest.md lists these for users."""

WEBSOCKET_MESSAGE_BYTES = 32 << 20
FORWARDED_CONNECTIONS = 1000  # In one port-forward.
# How long a client may take to send its body, and a watcher to take one write.
STALL_SECONDS = 60
