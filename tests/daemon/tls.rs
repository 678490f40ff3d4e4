//! TLS, client certificates and basic auth. tests/data/tls/generate says who signed which certificate.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion, crypto, version,
};

use crate::harness::http::{self, Response};
use crate::harness::web::{users, with_web_config};
use crate::harness::{Daemon, wait_until};
use crate::support::{assert_contains, data};

#[derive(Clone, Copy)]
struct Client {
    trusts: &'static str,
    certificate: Option<&'static str>,
    version: &'static SupportedProtocolVersion,
    login: Option<&'static str>,
}

const ANONYMOUS: Client = Client { trusts: "ca", certificate: None, version: &version::TLS13, login: None };

fn pem(name: &str, extension: &str) -> PathBuf {
    data(&format!("tls/{name}.{extension}"))
}

impl Client {
    fn get(self, daemon: &Daemon, route: &str) -> io::Result<Response> {
        let connection = ClientConnection::new(Arc::new(self.config()), Ipv4Addr::LOCALHOST.into()).unwrap();
        let header = self.login.map(|login| format!("Authorization: Basic {}", BASE64_STANDARD.encode(login)));
        http::get(StreamOwned::new(connection, daemon.connect()), route, header.as_deref().as_slice())
    }

    fn config(self) -> ClientConfig {
        let certificate = |name| CertificateDer::from_pem_file(pem(name, "crt")).unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(certificate(self.trusts)).unwrap();
        #[allow(deprecated, reason = "it is the provider that the daemon is built with")]
        let provider = Arc::new(crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[self.version])
            .unwrap()
            .with_root_certificates(roots);
        let Some(name) = self.certificate else {
            return builder.with_no_client_auth();
        };
        // The usual call would refuse a version 1 certificate before the daemon could.
        let key = provider.key_provider.load_private_key(PrivateKeyDer::from_pem_file(pem(name, "key")).unwrap());
        let certified = CertifiedKey::new(vec![certificate(name)], key.unwrap());
        builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified)))
    }
}

fn started(web_config: Value) -> Daemon {
    let mut daemon = with_web_config(web_config);
    daemon.start();
    daemon
}

fn asking_for_a_password() -> Daemon {
    started(json!({
        "tls_server_config": {"cert_file": "server.crt", "key_file": "server.key"},
        "basic_auth_users": users(),
    }))
}

fn asking_for_a_certificate() -> Daemon {
    started(json!({
        "tls_server_config": {
            "cert_file": "server.crt",
            "key_file": "server.key",
            "client_ca_file": "ca.crt",
            "client_auth_type": "RequireAndVerifyClientCert",
            "min_version": "TLS13",
        },
        "http_server_config": {"headers": {"X-Frame-Options": "deny"}},
    }))
}

#[test]
fn only_the_right_name_and_password_are_admitted() {
    let daemon = asking_for_a_password();
    for route in ["/", "/metrics", "/api/v1/status"] {
        let logins = [Some("Prom:s3:cret"), None, Some("Prom:"), Some("prom:s3:cret"), Some("nobody:s3:cret")];
        let statuses = logins.map(|login| Client { login, ..ANONYMOUS }.get(&daemon, route).unwrap().status);
        assert_eq!(statuses, [200, 401, 401, 401, 401], "{route}");
    }
}

#[test]
fn the_readiness_check_needs_no_password_and_tls_12_will_do() {
    let daemon = asking_for_a_password();
    let client = Client { version: &version::TLS12, ..ANONYMOUS };
    assert_eq!(client.get(&daemon, "/-/ready").unwrap().status, 200);
}

#[test]
fn a_client_of_the_named_authority_is_served_unless_its_tls_is_too_old() {
    let daemon = asking_for_a_certificate();
    let client = Client { certificate: Some("client"), ..ANONYMOUS };
    let response = client.get(&daemon, "/metrics").unwrap();
    assert_eq!(response.status, 200);
    assert_eq!(response.header("X-Frame-Options"), Some("deny"));

    let too_old = Client { version: &version::TLS12, ..client };
    assert!(too_old.get(&daemon, "/metrics").is_err());
}

#[test]
fn any_other_client_is_refused_and_logged_once_in_words() {
    for (certificate, cause) in [
        (None, "sent no certificate"),
        (Some("stranger"), "not signed by an authority in client_ca_file"),
        (Some("other-ca"), "self-signed"),
        (Some("version-1"), "X.509 version 3"),
    ] {
        let mut daemon = asking_for_a_certificate();
        let client = Client { certificate, ..ANONYMOUS };
        for _ in 0..5 {
            assert!(client.get(&daemon, "/metrics").is_err(), "{certificate:?} was served");
        }
        daemon.stop();

        let log = daemon.log();
        let lines: Vec<_> = log.lines().filter(|line| line.contains("handshake")).collect();
        assert_eq!(lines.len(), 1);
        assert_contains(lines[0], cause);
        assert_contains(lines[0], "client=127.0.0.1");
    }
}

#[test]
fn a_reload_takes_a_new_certificate_and_never_drops_the_password() {
    let daemon = asking_for_a_password();
    let client = Client { trusts: "other-ca", ..ANONYMOUS };
    assert!(client.get(&daemon, "/-/ready").is_err());

    for extension in ["crt", "key"] {
        daemon.write(&format!("web/server.{extension}"), fs::read(pem("stranger", extension)).unwrap());
    }
    daemon.reload();
    wait_until("the new certificate", || client.get(&daemon, "/-/ready").is_ok());

    daemon.write("web/config.yaml", "");
    daemon.reload();
    wait_until("the refusal", || daemon.log().contains("needs a restart"));
    assert_eq!(client.get(&daemon, "/metrics").unwrap().status, 401);
}
