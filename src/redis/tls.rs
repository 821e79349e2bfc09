use std::io;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

/// A TLS client that trusts the system's authorities, or those in `SSL_CERT_FILE`.
pub(super) fn client(host: &str) -> io::Result<ClientConnection> {
    static CONFIG: OnceCell<Arc<ClientConfig>> = OnceCell::new();
    let config = CONFIG.get_or_try_init(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds fast and small")]
        let builder = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        io::Result::Ok(Arc::new(builder.with_root_certificates(roots).with_no_client_auth()))
    })?;
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(config.clone(), name).map_err(io::Error::other)
}
