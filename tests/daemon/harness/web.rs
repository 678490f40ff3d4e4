//! A daemon with `--web.config.file`.

use std::fs;

use serde_json::{Value, json};

use super::Daemon;
use crate::support::data;

/// Not yet started. The config is web/config.yaml, and the test certificates are beside it.
pub fn with_web_config(config: Value) -> Daemon {
    let mut daemon = Daemon::new(json!({"interval": "24h"}));
    daemon.write("web/config.yaml", config.to_string());
    for file in fs::read_dir(data("tls")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), daemon.path("web").join(file.file_name())).unwrap();
    }
    daemon.flags.extend(["--web.config.file", "web/config.yaml"]);
    daemon
}

/// For `basic_auth_users`.
pub fn users() -> Value {
    json!({"Prom": bcrypt::hash("s3:cret", 4).unwrap()})
}
