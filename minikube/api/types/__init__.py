"""The kinds' fields, declared once: `field: Annotated[type, protobuf number, *markers]`. See `markers`."""
