//! State and events in the Java standalone autoscaler's tables.

mod address;

use std::time::Duration;

use address::Dialect;
use drey_api::config::{BadValue, Config, StringMap};
use drey_api::{JobId, Time, describe, options};
use drey_autoscaler::{Event, NOTES_KEY};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use sqlx::any::{AnyPoolOptions, AnyRow};
use sqlx::{AnyPool, AssertSqlSafe, Row};
use tokio::time::timeout;

const STATES: &str = "t_flink_autoscaler_state_store";
const EVENTS: &str = "t_flink_autoscaler_event_handler";
const DEADLINE: Duration = Duration::from_secs(10);
const CONNECTIONS: u32 = 4;
/// One large delete would lock the table for long.
const PURGE_BATCH: i64 = 2000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SqlError {
    #[error("the database did not answer within {} s", DEADLINE.as_secs())]
    Timeout,
    #[error("the database failed: {}", describe(.0))]
    Failed(#[from] sqlx::Error),
    #[error("cannot connect to the database: {}; check `{}`, the user and the password", describe(.0), options::JDBC_URL.key())]
    Connect(sqlx::Error),
    #[error("the table {0} cannot be read, because {1}; create it as docs/autoscaler.md says")]
    Table(&'static str, Box<SqlError>),
}

#[derive(Clone)]
pub(crate) struct Database {
    pool: AnyPool,
    dialect: Dialect,
    /// The tables' times have no zone, and Java writes its own local time.
    zone: TimeZone,
}

impl Database {
    pub(crate) fn new(config: &Config, password: Option<String>, zone: TimeZone) -> Result<Self, BadValue> {
        let jdbc = config.get(&options::JDBC_URL).unwrap_or_default();
        let (dialect, url) = address::parse(&jdbc, config.get(&options::JDBC_USER), password)?;
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(DEADLINE);
        let unusable = |_| BadValue { key: options::JDBC_URL.key(), expected: "a JDBC URL".into() };
        Ok(Self { pool: pool.connect_lazy(url.as_str()).map_err(unusable)?, dialect, zone })
    }

    pub(crate) async fn check(&self, states: bool, events: bool) -> Result<(), SqlError> {
        use sqlx::ConnectOptions;
        // The pool would try again and again, and then say only that it timed out.
        let options = self.pool.connect_options();
        timeout(DEADLINE, options.connect()).await.map_err(|_| SqlError::Timeout)?.map_err(SqlError::Connect)?;
        for (table, _) in [(STATES, states), (EVENTS, events)].into_iter().filter(|(_, is_used)| *is_used) {
            let probe = self.rows(&format!("SELECT job_key FROM {table} WHERE 1 = 0"), &[]).await;
            probe.map_err(|error| SqlError::Table(table, Box::new(error)))?;
        }
        Ok(())
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    pub(crate) async fn state(&self, job: JobId) -> Result<StringMap, SqlError> {
        let sql = format!("SELECT state_type, state_value FROM {STATES} WHERE job_key IN (?, ?)");
        let rows = self.rows(&sql, &[&job.to_string(), &row_key(job, NOTES_KEY)]).await?;
        rows.iter().map(|row| Ok((text(row, 0)?, text(row, 1)?))).collect()
    }

    /// Makes `data` all that is stored for the job.
    pub(crate) async fn put_state(&self, job: JobId, data: &StringMap, now: Time) -> Result<(), SqlError> {
        let (time, own_keys) = (self.local(now), [job.to_string(), row_key(job, NOTES_KEY)]);
        if !data.is_empty() {
            let rows = vec!["(?time, ?, ?, ?)"; data.len()].join(", ");
            let or_update = match self.dialect {
                Dialect::Postgres => {
                    "ON CONFLICT (job_key, state_type) \
                     DO UPDATE SET update_time = excluded.update_time, state_value = excluded.state_value"
                }
                Dialect::MySql => {
                    "ON DUPLICATE KEY UPDATE update_time = VALUES(update_time), state_value = VALUES(state_value)"
                }
            };
            let keys: Vec<_> = data.keys().map(|part| row_key(job, part)).collect();
            let values = data.iter().zip(&keys).flat_map(|((part, value), key)| [&time, key, part, value]);
            let sql = format!("INSERT INTO {STATES} (update_time, job_key, state_type, state_value) VALUES {rows}");
            self.change(&format!("{sql} {or_update}"), &values.collect::<Vec<_>>()).await?;
        }
        let others = " AND state_type <> ?".repeat(data.len());
        let values: Vec<_> = own_keys.iter().chain(data.keys()).collect();
        self.change(&format!("DELETE FROM {STATES} WHERE job_key IN (?, ?){others}"), &values).await.map(drop)
    }

    /// A repeat within `interval` of a row's creation raises that row's count.
    pub(crate) async fn put_event(
        &self,
        job: JobId,
        event: &Event,
        interval: Duration,
        now: Time,
    ) -> Result<(), SqlError> {
        let (time, since) = (self.local(now), self.local(before(now, interval)));
        let (job, reason, key) = (job.to_string(), event.reason.to_owned(), event.identity.to_string());
        // PostgreSQL's text cannot hold a NUL, and the message may quote Flink.
        let message = event.message.replace('\0', "");
        let repeat = format!(
            "UPDATE {EVENTS} SET update_time = ?time, message = ?, event_count = event_count + 1 \
             WHERE job_key = ? AND reason = ? AND event_key = ? AND create_time > ?time"
        );
        if self.change(&repeat, &[&time, &message, &job, &reason, &key, &since]).await? == 0 {
            let first = format!(
                "INSERT INTO {EVENTS} (create_time, update_time, job_key, reason, event_type, message, event_count, \
                 event_key) VALUES (?time, ?time, ?, ?, ?, ?, 1, ?)"
            );
            self.change(&first, &[&time, &time, &job, &reason, &event.severity.to_string(), &message, &key]).await?;
        }
        Ok(())
    }

    pub(crate) async fn purge_events(&self, lifetime: Duration, now: Time) -> Result<(), SqlError> {
        let cutoff = self.local(before(now, lifetime));
        while let Some(oldest) = self.rows(&format!("SELECT id FROM {EVENTS} ORDER BY id LIMIT 1"), &[]).await?.pop() {
            let end = oldest.try_get::<i64, _>(0)?.saturating_add(PURGE_BATCH);
            if self
                .change(&format!("DELETE FROM {EVENTS} WHERE id < {end} AND create_time < ?time"), &[&cutoff])
                .await?
                == 0
            {
                break;
            }
        }
        Ok(())
    }

    async fn rows(&self, sql: &str, values: &[&String]) -> Result<Vec<AnyRow>, SqlError> {
        Ok(timeout(DEADLINE, self.query(sql, values).fetch_all(&self.pool)).await.map_err(|_| SqlError::Timeout)??)
    }

    /// Gives the number of rows that it changed.
    async fn change(&self, sql: &str, values: &[&String]) -> Result<u64, SqlError> {
        let done = timeout(DEADLINE, self.query(sql, values).execute(&self.pool)).await;
        Ok(done.map_err(|_| SqlError::Timeout)??.rows_affected())
    }

    /// In `sql`, which holds nobody's text, `?` stands for a value and `?time` for one that is a time.
    fn query(&self, sql: &str, values: &[&String]) -> sqlx::query::Query<'_, sqlx::Any, sqlx::any::AnyArguments> {
        let piece = |(number, piece): (usize, &str)| match (self.dialect, piece.strip_prefix("time")) {
            _ if number == 0 => piece.to_owned(),
            (Dialect::Postgres, Some(rest)) => format!("CAST(${number} AS TIMESTAMP){rest}"),
            (Dialect::Postgres, None) => format!("${number}{piece}"),
            (Dialect::MySql, rest) => format!("?{}", rest.unwrap_or(piece)),
        };
        let sql: String = sql.split('?').enumerate().map(piece).collect();
        values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| query.bind((*value).clone()))
    }

    fn local(&self, time: Time) -> String {
        let time = Timestamp::from_millisecond(time.whole_seconds().millis()).unwrap_or_default();
        self.zone.to_datetime(time).to_string().replace('T', " ")
    }
}

/// Java fails on a row of a type that it does not know, so Drey's notes are not under the job's key.
fn row_key(job: JobId, part: &str) -> String {
    if part == NOTES_KEY { format!("drey:{job}") } else { job.to_string() }
}

/// Not before 1970, which both databases can hold.
fn before(now: Time, span: Duration) -> Time {
    Time::default() + now.since(Time::default()).saturating_sub(span)
}

/// sqlx reports MySQL's long texts as bytes.
fn text(row: &AnyRow, column: usize) -> Result<String, sqlx::Error> {
    row.try_get(column).or_else(|_| Ok(String::from_utf8_lossy(&row.try_get::<Vec<u8>, _>(column)?).into_owned()))
}
