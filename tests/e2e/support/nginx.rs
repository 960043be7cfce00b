//! Real nginx on loopback, alone or with ModSecurity and the Core Rule Set.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{eventually, free_address, needs};

const PROGRAM: &str = "/usr/sbin/nginx";
const MODULE: &str = "/usr/lib/nginx/modules/ngx_http_modsecurity_module.so";
const RULES: &str = "/usr/share/modsecurity-crs/rules";
const SETUP: &str = "/etc/modsecurity/crs/crs-setup.conf";

pub struct Nginx {
    process: Child,
    folder: TempDir,
    pub address: SocketAddr,
}

impl Nginx {
    pub fn is_installed() -> bool {
        let paths = [PROGRAM, MODULE, RULES, SETUP];
        let has_all = paths.iter().all(|path| Path::new(path).exists());
        needs::has("nginx with ModSecurity and the Core Rule Set", has_all)
    }

    /// A WAF that blocks nothing and logs every request, with these rules ahead of the Core Rule Set.
    pub async fn waf(own_rules: &str) -> Self {
        Self::waf_with(own_rules, "").await
    }

    /// The same, in front of the application that listens at this unix socket.
    pub async fn waf_before(socket: &Path, own_rules: &str) -> Self {
        let socket = socket.display();
        let location = format!(
            "location / {{ proxy_pass http://unix:{socket}; proxy_set_header Host $http_host; }}"
        );
        Self::waf_with(own_rules, &location).await
    }

    async fn waf_with(own_rules: &str, location: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let here = folder.path().display();
        let rules = format!(
            r#"SecRuleEngine DetectionOnly
SecRequestBodyAccess On
SecRule REQUEST_HEADERS:Content-Type "^application/json" "id:1,phase:1,pass,nolog,ctl:requestBodyProcessor=JSON"
SecRule REQUEST_HEADERS:Content-Type "^application/xml" "id:2,phase:1,pass,nolog,ctl:requestBodyProcessor=XML"
SecAction "id:900000,phase:1,pass,nolog,setvar:tx.paranoia_level=2"
SecAuditEngine On
SecAuditLogParts ABCFHZ
SecAuditLogFormat JSON
SecAuditLog {here}/audit.jsonl
{own_rules}
Include {SETUP}
Include {RULES}/*.conf
"#
        );
        fs::write(folder.path().join("rules.conf"), rules).unwrap();
        let server = format!(
            "; root {here}/none; modsecurity on; modsecurity_rules_file {here}/rules.conf; {location}"
        );
        Self::start(folder, &server).await
    }

    /// A server that answers every request with 204, over this version of TLS.
    pub async fn secure(certificate: &Path, key: &Path, protocol: &str) -> Self {
        let (certificate, key) = (certificate.display(), key.display());
        let server = format!(
            " ssl; ssl_certificate {certificate}; ssl_certificate_key {key}; ssl_protocols {protocol}; return 204;"
        );
        Self::start(tempfile::tempdir().unwrap(), &server).await
    }

    /// `server` is the rest of the server block, from the end of the address in `listen`.
    async fn start(folder: TempDir, server: &str) -> Self {
        let (here, address) = (folder.path().display(), free_address());
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {here};"))
            .concat();
        let config = format!(
            "load_module {MODULE}; daemon off; master_process off; pid {here}/pid; error_log {here}/error.log;
            events {{}} http {{ access_log off; {temporary} server {{ listen {address}{server} }} }}"
        );
        fs::write(folder.path().join("nginx.conf"), config).unwrap();
        Self {
            process: spawn(&folder, address).await,
            folder,
            address,
        }
    }

    pub fn audit_log(&self) -> PathBuf {
        self.folder.path().join("audit.jsonl")
    }

    /// Sends a request that closes its connection, and waits for the reply's end.
    pub fn exchange(&self, request: &str) {
        let mut connection = TcpStream::connect(self.address).unwrap();
        connection.write_all(request.as_bytes()).unwrap();
        connection.read_to_end(&mut Vec::new()).unwrap();
    }

    /// Stops and starts it, which is how ModSecurity is made to open its log again.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = spawn(&self.folder, self.address).await;
    }

    fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn spawn(folder: &TempDir, address: SocketAddr) -> Child {
    let mut command = Command::new(PROGRAM);
    command.arg("-c").arg(folder.path().join("nginx.conf"));
    let process = command.stdout(Stdio::null()).spawn().unwrap();
    eventually("nginx listens", async || {
        TcpStream::connect(address).is_ok()
    })
    .await;
    process
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.kill();
    }
}
