class HttpError(Exception):
    """An answer that the Ingress gives by itself, in place of an endpoint's."""

    def __init__(self, status: int, explanation: str, location: str = "") -> None:
        super().__init__(explanation)
        self.status = status
        self.location = location
