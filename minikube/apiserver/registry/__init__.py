"""The API's verbs, independent of HTTP. The HTTP layer and the in-process client both call this."""
