//! From what the user typed to a connection's settings. No message here quotes the URL, which may hold a password.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use backstory_schemas::team::{Login, Secret};
use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

const FORM: &str = "write the URL as postgres://USER@HOST:PORT/DATABASE, and percent-encode any @ : / ? in a password, \
                    or give the password in PGPASSWORD";

fn parse(url: &str) -> Result<Config> {
    url.parse().map_err(|_| anyhow!("the URL is not valid: {FORM}"))
}

/// Parameters that poolers and managed services put in a URL for other drivers. None bears on this connection.
const FOR_OTHER_DRIVERS: &[&str] = &[
    "client_encoding",
    "connection_limit",
    "default_query_exec_mode",
    "fallback_application_name",
    "max_idle_connection_lifetime",
    "pgbouncer",
    "pool_max_conns",
    "pool_mode",
    "pool_timeout",
    "prepare",
    "preparethreshold",
    "schema",
    "socket_timeout",
    "sslaccept",
    "sslcompression",
    "sslsni",
    "statement_cache_size",
    "supa",
    "uselibpqcompat",
    "workaround",
];

/// Refuses a parameter that the driver does not take, by its name unless that may be part of a password.
fn check_parameter(parameter: &str) -> Result<()> {
    if format!("postgres://host?{parameter}").parse::<Config>().is_ok() {
        return Ok(());
    }
    let is_name = |name: &&str| name.len() <= 32 && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    match parameter.split_once('=').map(|(name, _)| name).filter(is_name) {
        Some(name) => bail!("the URL's parameter `{name}` is not supported, or not with that value: leave it out"),
        None => bail!("the URL has a parameter that is not valid: {FORM}"),
    }
}

/// `ca_file`, like the URL's `sslrootcert`, may be relative to the current directory.
pub fn read(url: &str, password: Option<String>, ca_file: Option<&Path>) -> Result<Login> {
    let url = url.trim();
    // With a second @, the end of a password would be taken for the host, and be shown.
    let is_url = url.starts_with("postgres://") || url.starts_with("postgresql://");
    ensure!(is_url && url.matches('@').count() <= 1, "the URL is not valid: {FORM}");
    let after_login = url.find('@').unwrap_or(0);
    let (address, query) = url.split_at(url[after_login..].find('?').map_or(url.len(), |at| after_login + at));

    // The driver knows neither `sslrootcert` nor the verifying modes.
    let (mut mode, mut root, mut others) = (None, None, Vec::new());
    for parameter in query.trim_start_matches('?').split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", value)) => root = Some(percent_decode_str(value).decode_utf8_lossy()),
            Some(("ssl", "true" | "1")) => mode = mode.or(Some("require")),
            Some(("gssencmode", "disable" | "prefer")) => {}
            Some((name, _)) if FOR_OTHER_DRIVERS.contains(&name.to_lowercase().as_str()) => {}
            _ => others.push(parameter),
        }
    }
    let url = if others.is_empty() { address.into() } else { format!("{address}?{}", others.join("&")) };
    parse(address)?;
    others.into_iter().try_for_each(check_parameter)?;
    let config = parse(&url)?;
    ensure!(!config.get_hosts().is_empty() || !config.get_hostaddrs().is_empty(), "the URL names no host: {FORM}");
    let tls = match mode {
        None | Some("allow" | "prefer") => !is_loopback(&config) || ca_file.is_some() || root.is_some(),
        Some("require" | "verify-ca" | "verify-full") => true,
        Some("disable") => false,
        Some(_) => bail!("the URL's sslmode is unknown: use verify-full or disable, or leave it out"),
    };
    let ca_file = ca_file.or(root.as_deref().filter(|root| *root != "system").map(Path::new));
    ensure!(tls || ca_file.is_none(), "a CA file is named, but sslmode=disable turns TLS off: drop one of the two");
    Ok(Login {
        url: Secret(url),
        password: password.filter(|password| !password.is_empty()).map(Secret),
        tls,
        ca_file: ca_file.map(std::path::absolute).transpose()?.map(|path| path.to_string_lossy().into()),
    })
}

fn is_loopback(config: &Config) -> bool {
    let is_here = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().as_ref().is_ok_and(IpAddr::is_loopback),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_here) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// Whether the password and all that is shared would cross a network unencrypted.
pub fn is_exposed(login: &Login) -> Result<bool> {
    Ok(!login.tls && !is_loopback(&parse(&login.url.0)?))
}

/// `host:port/database`.
pub fn address(login: &Login) -> Result<String> {
    let config = parse(&login.url.0)?;
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        Some(Host::Unix(folder)) => folder.display().to_string(),
        None => config.get_hostaddrs().first().map(IpAddr::to_string).unwrap_or_default(),
    };
    let database = config.get_dbname().or(config.get_user()).unwrap_or_default();
    Ok(format!("{host}:{}/{database}", config.get_ports().first().unwrap_or(&5432)))
}

/// All that it takes to connect.
pub struct Endpoint {
    pub address: String,
    pub config: Config,
    pub tls: MakeRustlsConnect,
}

impl Endpoint {
    pub fn new(login: &Login) -> Result<Self> {
        let mut config = parse(&login.url.0)?;
        if let Some(password) = login.password.as_ref().filter(|_| config.get_password().is_none()) {
            config.password(&password.0);
        }
        config.ssl_mode(if login.tls { SslMode::Require } else { SslMode::Disable });
        config.application_name("backstory").connect_timeout(Duration::from_secs(5));
        let builder =
            ClientConfig::builder_with_provider(crate::tls::provider().into()).with_safe_default_protocol_versions()?;
        let builder = match &login.ca_file {
            Some(path) => builder.with_root_certificates(
                authorities(path).with_context(|| format!("cannot use {path} as a CA file: name one in PEM format"))?,
            ),
            None if login.tls => builder.with_platform_verifier().context("name a CA file with --ca-file")?,
            None => builder.with_root_certificates(RootCertStore::empty()),
        };
        Ok(Self { address: address(login)?, config, tls: MakeRustlsConnect::new(builder.with_no_client_auth()) })
    }
}

fn authorities(path: &str) -> Result<RootCertStore> {
    let mut store = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        store.add(certificate?)?;
    }
    ensure!(!store.is_empty(), "it holds no certificate");
    Ok(store)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_on_beyond_loopback_unless_it_is_turned_off() {
        for (url, tls, ca_file) in [
            ("postgres://u@localhost/d", false, None),
            ("postgres://u@127.0.0.1:5433/d", false, None),
            ("postgres://u@[::1]/d", false, None),
            ("postgresql:///d?host=/run/postgresql", false, None),
            ("postgres://u@localhost/d?sslmode=require", true, None),
            ("postgres://u@localhost/d?hostaddr=192.0.2.1", true, None),
            ("postgres://u@localhost,db.example.com/d", true, None),
            ("postgres://u@localhost.example.com/d", true, None),
            ("postgres://u:a?b@db.example.com/d?sslmode=prefer", true, None),
            ("postgres://u@db.example.com/d?sslmode=verify-full&sslrootcert=system", true, None),
            ("postgres://u@localhost/d?sslrootcert=%2Fmy%20ca.pem&connect_timeout=3", true, Some("/my ca.pem")),
            ("postgres://u@db.example.com/d?sslmode=disable", false, None),
        ] {
            let login = read(url, None, None).unwrap();
            assert_eq!((login.tls, login.ca_file.as_deref()), (tls, ca_file), "{url}");
        }
    }

    #[test]
    fn a_poolers_parameters_are_accepted_and_a_refused_one_is_named() {
        let with = |parameters| read(&format!("postgres://u@localhost/d?{parameters}"), None, None);
        for parameters in
            ["pgbouncer=true&connection_limit=1", "supa=base-pooler.x", "options=endpoint%3Dep-1&schema=public"]
        {
            assert!(!with(parameters).unwrap().tls, "{parameters}");
        }
        assert!(with("ssl=true&channel_binding=require").unwrap().tls);
        for (parameters, name) in [("sslcert=me.pem", "`sslcert`"), ("connect_timeout=soon", "`connect_timeout`")] {
            assert!(with(parameters).unwrap_err().to_string().contains(name), "{parameters}");
        }
    }

    #[test]
    fn nothing_shows_the_password() {
        for url in [
            "postgres://u:hunter2@db.example.com/d",
            "postgres://u@db.example.com/d?password=hunter2",
            "postgres://u:p@hunter2@db.example.com/d",
            "postgres://u:hunter2/d",
            "postgres://u:hunter2@db.example.com/d?hunter2=1",
            "mysql://u:hunter2@db.example.com/d",
            "host=db.example.com password=hunter2",
        ] {
            let shown = match read(url, Some("hunter2".into()), None) {
                Ok(login) => format!("{login:?} {}", address(&login).unwrap()),
                Err(error) => format!("{error:#}"),
            };
            assert!(!shown.contains("hunter2"), "{shown}");
        }
    }
}
