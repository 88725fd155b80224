"""Pod addresses, Services, DNS, Ingress and NetworkPolicy."""
