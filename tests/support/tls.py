from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from service.embedded.process import LOOPBACK


def self_signed(folder):
    """A file with a certificate for loopback, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, address = x509.Name.from_rfc4514_string(f"CN={LOOPBACK}"), x509.IPAddress(ip_address(LOOPBACK))
    unsigned = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    unsigned = unsigned.add_extension(x509.SubjectAlternativeName([address]), critical=False)
    (folder / "tls.pem").write_bytes(
        unsigned.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    return folder / "tls.pem"
