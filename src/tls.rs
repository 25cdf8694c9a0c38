//! The cryptography behind every TLS connection.

use rustls::crypto::CryptoProvider;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds minutes sooner than aws-lc")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
