"""The endpoints of each Service: EndpointSlices, the older Endpoints, and the mirror from those to these."""
