//! `cargo xtask connectors`: a SQL job that sums a Kafka topic into PostgreSQL, with the password from a Secret.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::connectors;
use super::fixtures::JOB;
use super::sql::running;
use super::warm::warm;
use crate::harness::{self, Stage, SuiteOptions, eventually, merge, scenarios};
use crate::lab::{self, FLINK_RELEASES, Lab, Shape};
use crate::shell;

const KAFKA: [&str; 2] = ["kafka", "3.9.1"];
const POSTGRES: [&str; 2] = ["postgres", "17"];
const PASSWORD: &str = "hunter2 'a' \"b\" #c; $d";
const ROWS: u64 = 4000;

/// Each row is an order of one of ten customers, and its amount is its number.
const PRODUCER: &str = "CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '25',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '4000');
INSERT INTO orders SELECT n % 10, n FROM numbers";
const ORDERS: &str =
    "CREATE TABLE orders (customer BIGINT, amount BIGINT) WITH ('connector' = 'kafka', 'topic' = 'orders',
  'properties.bootstrap.servers' = 'servers:9092', 'scan.startup.mode' = 'earliest-offset', 'format' = 'json');\n";
const TOTALS: &str =
    "CREATE TABLE totals (customer BIGINT, orders BIGINT, amount BIGINT, PRIMARY KEY (customer) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://servers/postgres', 'table-name' = 'totals',
  'username' = 'flink', 'password' = '${secret:db/password}');
INSERT INTO totals SELECT customer, COUNT(*), SUM(amount) FROM orders WHERE amount > 0 GROUP BY customer";

pub(crate) fn run(options: &SuiteOptions) -> Result<()> {
    let releases = FLINK_RELEASES.map(String::from);
    let prepare = || {
        shell::require("mvn", "Maven, to fetch a Kafka broker")?;
        [KAFKA, POSTGRES].iter().try_for_each(|command| installed(command).map(drop))?;
        releases.iter().try_for_each(|release| jars_for(release).map(drop))?;
        shell::build_drey()
    };
    let all: Vec<_> =
        releases.iter().flat_map(|release| scenarios![release; connectors::totals_stay_exact_over_upgrades]).collect();
    Lab::enter(Shape::Node(&releases), prepare, || harness::run_suite(&all, options))
}

fn installed(command: &[&str]) -> Result<String> {
    Ok(shell::output(lab::script().args(command), "")?.trim().into())
}

fn jars_for(release: &str) -> Result<String> {
    let jars: &[&str] = if release < "2" {
        &["org.apache.flink:flink-sql-connector-kafka:3.2.0-1.19", "org.apache.flink:flink-connector-jdbc:3.3.0-1.20"]
    } else {
        &[
            "org.apache.flink:flink-sql-connector-kafka:4.0.1-2.0",
            "org.apache.flink:flink-connector-jdbc-core:4.0.0-2.0",
            "org.apache.flink:flink-connector-jdbc-postgres:4.0.0-2.0",
        ]
    };
    installed(&[&["jars", "org.postgresql:postgresql:42.7.7"], jars].concat())
}

impl Stage {
    /// One pod with both servers. They use Flink's image only for its Java and its shell.
    fn start_servers(&self, image: &Value) -> Result<()> {
        let (kafka, postgres) = (installed(&KAFKA)?, installed(&POSTGRES)?);
        let broker = format!(
            "printf '%s\\n' process.roles=broker,controller node.id=1 controller.quorum.voters=1@localhost:9093 \
               listeners=PLAINTEXT://:9092,CONTROLLER://:9093 advertised.listeners=PLAINTEXT://servers:9092 \
               controller.listener.names=CONTROLLER offsets.topic.replication.factor=1 log.dirs=/tmp/kafka > /tmp/settings
             java -cp '{kafka}/*' kafka.tools.StorageTool format -t AAAAAAAAAAAAAAAAAAAAAg -c /tmp/settings
             exec java -Xmx512m -cp '{kafka}/*' kafka.Kafka /tmp/settings"
        );
        let database = format!(
            "export PATH={postgres}/bin:$PATH PGDATA=/tmp/postgres
             initdb --auth-host=scram-sha-256 --auth-local=trust --pwfile=<(printenv PASSWORD)
             echo 'host all all all scram-sha-256' >> $PGDATA/pg_hba.conf
             echo 'CREATE TABLE totals (customer BIGINT PRIMARY KEY, orders BIGINT, amount BIGINT)' | postgres --single postgres
             exec postgres -h '*' -k /tmp"
        );
        let container = |name: &str, script: &str, path: &str, port: u16| {
            json!({
                "name": name, "image": image, "imagePullPolicy": "Never", "command": ["bash", "-ec", script],
                "env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}],
                "volumeMounts": [{"name": name, "mountPath": path}],
                "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1},
            })
        };
        let metadata = json!({"name": "servers", "labels": {"app": "servers"}});
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {
            "terminationGracePeriodSeconds": 1,
            "containers": [container("kafka", &broker, &kafka, 9092), container("postgres", &database, &postgres, 5432)],
            "volumes": [{"name": "kafka", "hostPath": {"path": kafka}}, {"name": "postgres", "hostPath": {"path": postgres}}],
        }}))?;
        let spec = json!({"clusterIP": "None", "selector": {"app": "servers"}});
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}))?;
        self.cluster.kubectl(&["wait", "--for=condition=Ready", "pod/servers", "--timeout=3m"]).map(drop)
    }

    /// Waits until PostgreSQL has that many orders. Returns their number, and their sum.
    async fn totals(&self, at_least: u64) -> Result<(u64, u64)> {
        let psql = format!("{}/bin/psql", installed(&POSTGRES)?);
        let query = "SELECT SUM(orders), SUM(amount) FROM totals";
        eventually("PostgreSQL has the orders", self.patience, async || {
            let row = self.cluster.kubectl(&[
                "exec", "servers", "-c", "postgres", "--", &psql, "-h", "/tmp", "postgres", "-Atc", query,
            ])?;
            let numbers =
                row.trim().split_once('|').and_then(|(orders, sum)| orders.parse().ok().zip(sum.parse().ok()));
            Ok(numbers.filter(|(orders, _)| *orders >= at_least))
        })
        .await
    }
}

async fn totals_stay_exact_over_upgrades(stage: &mut Stage) -> Result<()> {
    stage.set_secret(&json!({"password": PASSWORD}))?;
    stage.start_operator(&[]).await?;
    let mut jars = Vec::new();
    let mut job = stage.manifest(JOB, "savepoint", running(&[ORDERS, TOTALS].concat()))?;
    for jar in std::fs::read_dir(jars_for(&stage.flink)?)? {
        let jar = jar?;
        std::fs::copy(jar.path(), stage.volume().join(jar.file_name()))?;
        jars.push(format!("file:///data/{}", jar.file_name().display()));
    }
    let with_jars = json!({"flinkConfiguration": {"user.artifacts.artifact-list": jars.join(";")}});
    let mut producer = stage.manifest("producer", "stateless", running(&[ORDERS, PRODUCER].concat()))?;
    for manifest in [&mut job, &mut producer] {
        merge(&mut manifest["spec"], with_jars.clone());
    }
    stage.start_servers(&job["spec"]["image"])?;
    stage.cluster.apply(&producer)?;
    stage.cluster.apply(&job)?;
    let (seen, _) = stage.totals(10).await?;

    // A job that started empty would read the topic anew, and end with the same totals. This filter would then show.
    let without_first_order = |floor: u64| running(&[ORDERS, &TOTALS.replace("> 0", &format!("> {floor}"))].concat());
    for spec in [without_first_order(1), warm(without_first_order(2))] {
        stage.edit(JOB, spec).await?;
        stage.ready(JOB).await?;
        println!("       upgraded at {} of {ROWS} orders", stage.totals(seen).await?.0);
    }
    stage.check_it_started_warm(JOB).await?;
    let totals = stage.totals(ROWS).await?;
    ensure!(totals == (ROWS, ROWS * (ROWS + 1) / 2), "the totals are {totals:?}");
    stage.check_no_secret_shows(&format!("app={JOB}"))
}
