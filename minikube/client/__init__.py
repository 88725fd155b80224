"""How components talk to the API: the Client protocol, informers and the reconcile loop."""
