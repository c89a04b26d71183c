"""Mutual TLS. Dask's ports carry pickled code, so nothing may connect without a certificate.

Every part of a cluster can run code on every other, so they all share one certificate. The
authority that signs it is thrown away at once: nothing else can ever be signed by it.
"""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security

from app.errors import NotFound
from app.storage.folder import write_once

BUNDLE = "cluster.pem"
VALID_DAYS = 3650


def make_certificates(folder: Path) -> bool:
    """Write the key and its certificates, unless they are there. Says whether it did."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    pem = serialization.Encoding.PEM
    parts = [
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        _certificate(key, authority_key).public_bytes(pem),
        _certificate(authority_key, authority_key).public_bytes(pem),
    ]
    return write_once(folder / BUNDLE, b"".join(parts))


def security(folder: Path) -> Security:
    bundle = folder / BUNDLE
    if not bundle.is_file():
        raise NotFound(
            f"The cluster's certificates are not in {folder}. Make them once with `ensembled "
            "certificates`, copy that folder to every machine, and name it in ENSEMBLED_TLS_DIR."
        )
    files = {f"tls_{role}_cert": str(bundle) for role in ("client", "scheduler", "worker")}
    return Security(
        require_encryption=True,
        tls_ca_file=str(bundle),
        tls_min_version=ssl.TLSVersion.TLSv1_3,
        **files,
    )


def _certificate(
    key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> x509.Certificate:
    authority = x509.Name.from_rfc4514_string("CN=ensembled authority")
    member = x509.Name.from_rfc4514_string("CN=ensembled cluster")
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(authority if key is signer else member)
        .issuer_name(authority)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=VALID_DAYS))
        .add_extension(x509.BasicConstraints(ca=key is signer, path_length=None), critical=True)
        .sign(signer, hashes.SHA256())
    )
