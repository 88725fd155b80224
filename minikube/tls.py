"""Checking certificates as Go does, and so as Kubernetes, containerd and etcd do."""

import ssl


def verify_as_go(context: ssl.SSLContext) -> ssl.SSLContext:
    """Any trusted certificate is an anchor, whether or not it is a root.

    This also turns off Python 3.13's VERIFY_X509_STRICT, which refuses a CA that has no keyUsage, as one made by a
    plain `openssl req -x509` has not.
    """
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
