//! `drey autoscaler` on real database servers, which each test starts on loopback.
//!
//! They need `initdb` and `postgres`, and `mysqld` or `mariadbd`, on the `PATH` or where Debian puts them.
#![cfg(test)]

mod stand_in;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use drey_autoscaler_standalone::Standalone;
use rustix::process::{Pid, Signal};
use sqlx::{AnyPool, AssertSqlSafe, Row};
use stand_in::{Cluster, JOB, Running, SOURCE, eventually};
use tempfile::TempDir;

const STATES: &str = "t_flink_autoscaler_state_store";
const EVENTS: &str = "t_flink_autoscaler_event_handler";
const PASSWORD: &str = "p@ss%41 /#?";

struct Server {
    process: Child,
    stop: Signal,
    _files: TempDir,
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(Pid::from_child(&self.process), self.stop);
        let _ = self.process.wait();
    }
}

fn program(names: &[&str]) -> PathBuf {
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten().map(|v| v.path().join("bin"));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).chain(debian).chain(["/usr/sbin".into()]);
    let found = dirs.flat_map(|dir| names.iter().map(move |name| dir.join(name))).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("This test needs the program `{}` on the PATH.", names.join("` or `")))
}

/// Neither server runs as root.
fn command(program: &Path, files: &TempDir) -> Command {
    const NOBODY: u32 = 65534;
    std::fs::set_permissions(files, std::fs::Permissions::from_mode(0o777)).unwrap();
    let mut command = Command::new(program);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(files).stdout(Stdio::null());
    command
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

async fn connect(url: &str) -> AnyPool {
    sqlx::any::install_default_drivers();
    eventually("the database", async || AnyPool::connect(url).await.is_ok()).await;
    AnyPool::connect(url).await.unwrap()
}

async fn run(database: &AnyPool, sql: &str) {
    sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(database).await.unwrap();
}

async fn count(database: &AnyPool, table: &str, condition: &str) -> i64 {
    let sql = format!("SELECT COUNT(*) FROM {table} WHERE {condition}");
    sqlx::query(AssertSqlSafe(sql)).fetch_one(database).await.unwrap().get(0)
}

#[tokio::test]
async fn postgres_keeps_state_and_events() {
    let (files, port, initdb) = (TempDir::new().unwrap(), free_port(), program(&["initdb"]));
    succeed(command(&initdb, &files).args(["-D", "data", "-U", "admin", "--no-sync"]));
    let rules = "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
    std::fs::write(files.path().join("data/pg_hba.conf"), rules).unwrap();
    let mut postgres = command(&initdb.canonicalize().unwrap().with_file_name("postgres"), &files);
    postgres.args(["-D", "data", "-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]).stderr(Stdio::null());
    let _server = Server { process: postgres.spawn().unwrap(), stop: Signal::QUIT, _files: files };

    let database = connect(&format!("postgres://admin@127.0.0.1:{port}/postgres")).await;
    run(&database, &format!("CREATE ROLE scaler SUPERUSER LOGIN PASSWORD '{PASSWORD}'")).await;
    let url = format!("jdbc:postgresql://127.0.0.1:{port}/postgres");
    exercise(&database, &url, include_str!("../schema/postgres.sql")).await;
}

#[tokio::test]
async fn mysql_keeps_state_and_events() {
    let (files, port, mysqld) = (TempDir::new().unwrap(), free_port(), program(&["mysqld", "mariadbd"]));
    let data = format!("--datadir={}/data", files.path().display());
    let version = Command::new(&mysqld).arg("--version").output().unwrap().stdout;
    let mut server = command(&mysqld, &files);
    server.args(["--no-defaults", &data, "--socket=socket", "--bind-address=127.0.0.1", &format!("--port={port}")]);
    if String::from_utf8_lossy(&version).contains("MariaDB") {
        let install = program(&["mariadb-install-db"]);
        succeed(command(&install, &files).args(["--no-defaults", &data, "--auth-root-authentication-method=normal"]));
    } else {
        succeed(command(&mysqld, &files).args(["--no-defaults", &data, "--initialize-insecure"]));
        server.arg("--mysqlx=OFF");
    }
    let _server = Server { process: server.stderr(Stdio::null()).spawn().unwrap(), stop: Signal::KILL, _files: files };

    let admin = connect(&format!("mysql://root@127.0.0.1:{port}/mysql")).await;
    let user = "'scaler'@'localhost'";
    let setup =
        format!("CREATE DATABASE jobs; CREATE USER {user} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON jobs.* TO {user}");
    run(&admin, &setup).await;
    let database = connect(&format!("mysql://root@127.0.0.1:{port}/jobs")).await;
    exercise(&database, &format!("jdbc:mysql://127.0.0.1:{port}/jobs"), include_str!("../schema/mysql.sql")).await;
}

async fn exercise(database: &AnyPool, url: &str, schema: &str) {
    let cluster = Cluster::start().await;
    cluster.job().options.insert("drey.autoscaler.policy", "drey");
    let config = cluster.config(&[
        ("autoscaler.standalone.state-store.type", "JDBC"),
        ("autoscaler.standalone.event-handler.type", "JDBC"),
        ("autoscaler.standalone.jdbc.url", url),
        ("autoscaler.standalone.jdbc.username", "scaler"),
    ]);
    let new = async |password: &str| Standalone::new(config.clone(), Some(password.into()), None).await;

    let refused = new("hunter2").await.err().unwrap().to_string();
    assert!(refused.contains("cannot connect") && !refused.contains("hunter2"), "{refused}");
    let no_table = new(PASSWORD).await.err().unwrap().to_string();
    assert!(no_table.contains(STATES), "{no_table}");
    run(database, schema).await;
    let columns = "create_time, update_time, job_key, reason, event_type, message, event_count, event_key";
    let old = vec!["('2001-01-01 00:00:00', '2001-01-01 00:00:00', 'old', 'r', 'Normal', 'm', 1, 'k')"; 2500].join(",");
    run(database, &format!("INSERT INTO {EVENTS} ({columns}) VALUES {old}")).await;

    // A decision is saved, repeats of an event share a row, and old events go.
    let autoscaler = Running::start(new(PASSWORD).await.unwrap());
    cluster.until("a rescale", |job| job.rescales > 0).await;
    let overrides =
        format!("job_key = '{JOB}' AND state_type = 'parallelismOverrides' AND state_value LIKE '%{SOURCE}:4'");
    assert_eq!(count(database, STATES, &overrides).await, 1);
    eventually("repeats", async || count(database, EVENTS, "reason = 'ScalingLimited' AND event_count > 2").await > 0)
        .await;
    eventually("the purge", async || count(database, EVENTS, "job_key = 'old'").await == 0).await;
    for reason in ["ScalingLimited", "ScalingReport", "Scaling"] {
        assert_eq!(count(database, EVENTS, &format!("job_key = '{JOB}' AND reason = '{reason}'")).await, 1, "{reason}");
    }

    // Stopping saves the samples. Java finds only its own types under the job's key.
    cluster.idle().await;
    run(database, &format!("DELETE FROM {STATES} WHERE state_type = 'collectedMetrics'")).await;
    autoscaler.stop().await;
    assert_eq!(count(database, STATES, "state_type = 'collectedMetrics' AND state_value LIKE '{%'").await, 1);
    assert_eq!(count(database, STATES, &format!("job_key = 'drey:{JOB}' AND state_type = 'dreyNotes'")).await, 1);

    // The next process can decide nothing, so only the stored overrides can restore the parallelism.
    cluster.job().options.insert("job.autoscaler.scaling.enabled", "false");
    cluster.job().parallelism = 1;
    let autoscaler = Running::start(new(PASSWORD).await.unwrap());
    cluster.until("the stored parallelism", |job| job.parallelism == 4).await;

    cluster.job().state = "CANCELED";
    eventually("the state's deletion", async || count(database, STATES, "1 = 1").await == 0).await;
    autoscaler.stop().await;
}
