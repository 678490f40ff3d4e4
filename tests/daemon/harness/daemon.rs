//! The real daemon, in a folder that holds its config, state, log and targets.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::{panicking, sleep};
use std::time::Instant;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Metrics, POLL, http, wait_for, wait_until};
use crate::support::{self, BINARY, Run, TIMEOUT, diskprobe};

/// It can be stopped and started again on the same state. Dropping it kills it.
pub struct Daemon {
    folder: TempDir,
    /// Beside those for the config, the state and the port. A relative path is in the daemon's folder.
    pub flags: Vec<&'static str>,
    /// Otherwise its sysfs is the folder `sys`, which starts empty. A round that sees a disk in use by others first
    /// counts their I/O for a third of a second.
    pub sees_real_disks: bool,
    /// Arguments for the shell's `ulimit`.
    pub ulimit: Option<&'static str>,
    process: Option<Child>,
    port: u16,
}

impl Daemon {
    pub fn new(config: Value) -> Self {
        let daemon = Self {
            folder: support::folder(),
            flags: Vec::new(),
            sees_real_disks: false,
            ulimit: None,
            process: None,
            port: 0,
        };
        fs::create_dir(daemon.path("sys")).unwrap();
        daemon.configure(config);
        daemon
    }

    pub fn started(config: Value) -> Self {
        let mut daemon = Self::new(config);
        daemon.start();
        daemon
    }

    /// Writes the config on top of a quick one that defines the workloads `read` and `write`.
    /// Each target gets a folder of its name as its path.
    pub fn configure(&self, given: Value) {
        let mut config = json!({
            "interval": "50ms",
            "heartbeat": "off",
            "file_size": "1MiB",
            "workloads": [
                {"name": "read", "pattern": "random_read", "direct": true, "operations": 32},
                {"name": "write", "pattern": "random_write", "direct": true, "operations": 32},
            ],
            "targets": [],
        });
        for (key, value) in given.as_object().unwrap() {
            config[key] = value.clone();
        }
        for target in config["targets"].as_array_mut().unwrap() {
            let path = self.path(target["name"].as_str().unwrap());
            fs::create_dir_all(&path).unwrap();
            target["path"] = json!(path);
        }
        self.write("config.yaml", config.to_string());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Replaces a file in one step, since the daemon may read it at any moment.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let new = support::write(&self.folder, &format!("{name}.new"), content);
        fs::rename(new, self.path(name)).unwrap();
    }

    /// Starts it, and waits for nothing.
    pub fn spawn(&mut self) {
        assert!(self.process.is_none(), "the daemon is running");
        let mut command = Command::new(BINARY);
        if let Some(limit) = self.ulimit {
            command = Command::new("sh");
            command.args(["-c", &format!(r#"ulimit {limit} && exec "$@""#), "sh", BINARY]);
        }
        command
            .args(["run", "--config", "config.yaml", "--state-dir", "state", "--web.listen-address", "127.0.0.1:0"])
            .args(["--path.sysfs", if self.sees_real_disks { "/sys" } else { "sys" }])
            .args(&self.flags)
            .current_dir(&self.folder)
            .env_remove("NOTIFY_SOCKET")
            .stdin(Stdio::null())
            .stderr(File::create(self.path("log")).unwrap());
        self.process = Some(command.spawn().unwrap());
    }

    pub fn start(&mut self) {
        self.spawn();
        self.port = wait_for("the daemon to listen", || {
            assert_eq!(self.exit_status(), None, "the daemon has ended");
            listening_port(&self.log())
        });
    }

    pub fn stop(&mut self) {
        self.signal(Signal::SIGTERM);
        assert_eq!(self.wait().code(), Some(0));
    }

    pub fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        assert_eq!(self.wait().code(), None, "the daemon had ended by itself");
    }

    pub fn reload(&self) {
        self.signal(Signal::SIGHUP);
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> ExitStatus {
        let status = wait_for("the daemon to end", || self.exit_status());
        self.process = None;
        status
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().unwrap().try_wait().unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid()), signal).unwrap();
    }

    fn pid(&self) -> i32 {
        self.process.as_ref().expect("the daemon is running").id() as i32
    }

    pub fn kernel_status(&self) -> procfs::process::Status {
        procfs::process::Process::new(self.pid()).unwrap().status().unwrap()
    }

    pub fn peak_memory_bytes(&self) -> u64 {
        self.kernel_status().vmhwm.unwrap() * 1024
    }

    /// Whether the daemon or a child of any of its lives is left. They alone work in its folder.
    pub fn has_processes(&self) -> bool {
        let folder = self.folder.path().canonicalize().unwrap();
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes.any(|process| fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder))
    }

    /// Since the latest start.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.set_write_timeout(Some(TIMEOUT)).unwrap();
        stream
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> String {
        let response = http::get(self.connect(), route, &[]).unwrap();
        assert_eq!(response.status, 200, "{route}");
        String::from_utf8(response.body).unwrap()
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::parse(&self.get("/metrics"))
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.get("/api/v1/status")).unwrap()
    }

    /// A command such as `pause`, for this daemon.
    pub fn command(&self, arguments: &[&str]) -> assert_cmd::Command {
        let mut command = diskprobe(arguments);
        command.arg("--state-dir").arg(self.path("state"));
        command
    }

    /// The recorded runs.
    pub fn history(&self) -> Vec<Value> {
        let printed = self.command(&["history"]).exits(0);
        printed.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Returns the first scrape that meets the condition.
    #[track_caller]
    pub fn wait_for_metrics(&self, what: &str, holds: impl Fn(&Metrics) -> bool) -> Metrics {
        wait_for(what, || Some(self.metrics()).filter(&holds))
    }

    /// Waits for this many more runs that give a number.
    #[track_caller]
    pub fn wait_for_more_runs(&self, target: &str, count: usize) {
        let goal = self.metrics().runs(target) + count;
        wait_until(&format!("{count} more runs on {target}"), || self.metrics().runs(target) >= goal);
    }

    /// Of the first target's workloads, in bytes a second. None until all are frozen.
    pub fn frozen_baselines(&self) -> Option<Vec<f64>> {
        let status = self.status();
        let mut baselines = Vec::new();
        for workload in status["targets"][0]["workloads"].as_array().unwrap() {
            if workload["baseline_frozen"] != true {
                return None;
            }
            baselines.push(workload["baseline_bytes_per_second"].as_f64().unwrap());
        }
        Some(baselines)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
        // Its children end a moment later, and could write in the folder while that is removed.
        let deadline = Instant::now() + TIMEOUT;
        while self.has_processes() && Instant::now() < deadline {
            sleep(POLL);
        }
        if panicking() {
            eprintln!("The daemon's log:\n{}", self.log());
        }
    }
}

/// In either format of the log.
fn listening_port(log: &str) -> Option<u16> {
    let line = log.lines().find(|line| line.contains("listening"))?;
    let (_, after_host) = line.split_once("127.0.0.1:")?;
    let (port, _) = after_host.split_once([' ', '"'])?;
    port.parse().ok()
}
