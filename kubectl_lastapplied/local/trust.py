"""Whose certificates are believed: the system's roots, and those of a PEM bundle."""

import contextlib
import os
import re
import ssl
from pathlib import Path

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w+/=\s]*-----END CERTIFICATE-----")


def system_context() -> ssl.SSLContext:
    """A client's context that trusts the system's roots, wherever this system keeps them."""
    import truststore  # Most kubeconfigs bring their own authority, and do without.

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # OpenSSL reads these too, but gives a file up at one bad block, and needs hashed names.
    folders = filter(None, os.environ.get("SSL_CERT_DIR", "").split(":"))
    files = [file for folder in folders for file in Path(folder).glob("*")]
    for bundle in [Path(os.environ.get("SSL_CERT_FILE", "")), *files]:
        with contextlib.suppress(OSError):
            trust(context, bundle.read_bytes())
    return context


def trust(context: ssl.SSLContext, bundle: bytes) -> int:
    """Adds the bundle's certificates and counts them. As in Go, a bad block is passed over."""
    # Go trusts any certificate it is given, a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    count = 0
    for block in _CERTIFICATE.findall(bundle):
        with contextlib.suppress(ssl.SSLError):
            context.load_verify_locations(cadata=block.decode())
            count += 1
    return count
