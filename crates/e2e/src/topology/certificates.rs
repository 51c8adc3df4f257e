//! A private certificate authority, and a certificate that it has signed for 127.0.0.1.

use std::path::PathBuf;

use tempfile::TempDir;
use tokio::process::Command;

use crate::run;

const NEW_CERTIFICATE: &str =
    "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
const AUTHORITY: &str = "-subj /CN=authority -keyout authority.key -out authority.crt";
const SERVER: &str = "-subj /CN=server -keyout server.key -out server.crt \
                      -CA authority.crt -CAkey authority.key \
                      -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";

pub struct Certificates {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
    _folder: TempDir,
}

impl Certificates {
    pub async fn new() -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        for subject in [AUTHORITY, SERVER] {
            let words = NEW_CERTIFICATE.split(' ').chain(subject.split(' '));
            run(Command::new("openssl").args(words).current_dir(&folder))
                .await
                .success();
        }
        Self {
            authority: folder.path().join("authority.crt"),
            certificate: folder.path().join("server.crt"),
            key: folder.path().join("server.key"),
            _folder: folder,
        }
    }
}
