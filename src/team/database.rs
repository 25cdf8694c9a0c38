//! Every question put to PostgreSQL. Each is one unnamed statement, so it is atomic, takes one round trip, and passes
//! through a connection pooler.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use backstory_schemas::config;
use backstory_schemas::team::Contribution;
use backstory_schemas::text::line;
use backstory_schemas::{Id, Time};
use tokio::runtime::Runtime;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::item::{Item, MAX_BODY_BYTES};
use super::login::Endpoint;

/// The schema's version is how many of these have run.
const MIGRATIONS: &[&str] = &[include_str!("sql/migration-1.sql")];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const NOT_A_MEMBER: &str = "this login is not a member of the team: \
                            ask the database's administrator to run `GRANT backstory_member TO <login>`";

/// One machine of one member.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub member: String,
    pub id: String,
}

impl Origin {
    pub fn name(&self) -> String {
        format!("{}/{}", self.member, self.id)
    }
}

pub struct Survey {
    pub team: String,
    pub member: String,
    /// Each with its latest revision.
    pub origins: Vec<(Origin, i64)>,
}

/// A row as a colleague wrote it. Nothing in it has been checked.
pub struct Change {
    pub id: String,
    pub revision: i64,
    pub edition: i32,
    pub first_kept: i32,
    pub repository: Option<String>,
    pub time: Option<Time>,
    /// None if the item is withdrawn.
    pub size: Option<i32>,
    /// None if it is withdrawn or too large.
    pub body: Option<String>,
}

pub struct Database {
    /// Taken when it is dropped.
    client: Option<Client>,
    connection: tokio::task::JoinHandle<Result<(), tokio_postgres::Error>>,
    runtime: Runtime,
    /// For each statement.
    timeout: Duration,
}

fn wait<T>(
    runtime: &Runtime,
    limit: Duration,
    call: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    let answer = runtime.block_on(async { tokio::time::timeout(limit, call).await });
    answer
        .map_err(|_| {
            anyhow!(
                "the database gave no answer in {} seconds: check the server, or raise team.timeout_seconds",
                limit.as_secs()
            )
        })?
        .map_err(explain)
}

/// The server's details are left out, since they can quote a row.
fn explain(error: tokio_postgres::Error) -> Error {
    let Some(refusal) = error.as_db_error() else {
        let cause = error.source().map(ToString::to_string).unwrap_or_default();
        let next = match cause.as_str() {
            cause if cause.contains("certificate") => {
                "use the host name that is in the server's certificate, and name its authority with --ca-file"
            }
            cause if cause.contains("TLS") => "turn on TLS there, or add ?sslmode=disable to go unencrypted",
            cause if cause.contains("password") => "give it in PGPASSWORD or in the URL",
            _ => "check that the server runs and can be reached",
        };
        return anyhow!("{error}{}{cause}: {next}", if cause.is_empty() { "" } else { ": " });
    };
    let message = line(refusal.message(), 300);
    match *refusal.code() {
        SqlState::UNDEFINED_TABLE => anyhow!("the database holds no team: run `backstory team create` first"),
        SqlState::INSUFFICIENT_PRIVILEGE if message.contains("role") || message.contains("database") => anyhow!(
            "{message}: joining takes the right to connect; creating a team also takes CREATE on the database, \
             and CREATEROLE or the role backstory_member"
        ),
        SqlState::INSUFFICIENT_PRIVILEGE => anyhow!("{message}: {NOT_A_MEMBER}"),
        SqlState::INVALID_PASSWORD => anyhow!("{message}: run `backstory team join` with the right password"),
        _ => anyhow!("{message}"),
    }
}

fn ensure_not_newer(version: i32) -> Result<()> {
    let known = MIGRATIONS.len() as i32;
    ensure!(version <= known, "the team's schema has version {version}, and this backstory knows {known}: upgrade it");
    Ok(())
}

impl Database {
    pub fn connect(endpoint: &Endpoint, settings: &config::Team) -> Result<Self> {
        let timeout = Duration::from_secs(settings.timeout_seconds.max(1));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (client, connection) =
            wait(&runtime, CONNECT_TIMEOUT.min(timeout), endpoint.config.connect(endpoint.tls.clone()))
                .with_context(|| format!("cannot log in to {}", endpoint.address))?;
        Ok(Self { client: Some(client), connection: runtime.spawn(connection), runtime, timeout })
    }

    fn client(&self) -> Result<&Client> {
        self.client.as_ref().context("the connection is closed")
    }

    fn query(&self, sql: &str, parameters: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>> {
        wait(&self.runtime, self.timeout, self.client()?.query_typed(sql, parameters))
    }

    /// For a statement whose first parameters are an origin's member and id.
    fn query_of(&self, origin: &Origin, sql: &str, more: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>> {
        self.query(sql, &[&[(&origin.member as _, Type::TEXT), (&origin.id as _, Type::TEXT)], more].concat())
    }

    fn script(&self, sql: &str) -> Result<()> {
        wait(&self.runtime, self.timeout, self.client()?.batch_execute(sql))
    }

    /// All or nothing: after an error the connection is dropped, which rolls back.
    pub fn migrate(&self) -> Result<()> {
        self.script(concat!("BEGIN;\n", include_str!("sql/prepare.sql")))?;
        let rows = self.query("SELECT version FROM backstory.team", &[])?;
        let version: i32 = rows.first().context("the table backstory.team is empty")?.try_get(0)?;
        ensure_not_newer(version)?;
        for (done, migration) in MIGRATIONS.iter().enumerate().skip(usize::try_from(version)?) {
            self.script(&format!("{migration}\nUPDATE backstory.team SET version = {}", done + 1))?;
        }
        self.script("COMMIT")
    }

    pub fn survey(&self) -> Result<Survey> {
        let rows = self.query(include_str!("sql/survey.sql"), &[])?;
        let first = rows.first().context("the table backstory.team is empty")?;
        let version: i32 = first.try_get(1)?;
        ensure!(first.try_get::<_, bool>(3)?, "{NOT_A_MEMBER}");
        ensure_not_newer(version)?;
        ensure!(
            version == MIGRATIONS.len() as i32,
            "the team's schema is out of date: whoever created the team must run `backstory team create` again"
        );
        let mut origins = Vec::new();
        for row in &rows {
            if let Some(member) = row.try_get(4)? {
                origins.push((Origin { member, id: row.try_get(5)? }, row.try_get(6)?));
            }
        }
        Ok(Survey { team: first.try_get(0)?, member: first.try_get(2)?, origins })
    }

    pub fn add_origin(&self, origin: &Origin) -> Result<()> {
        self.query_of(origin, "INSERT INTO backstory.origins (member, id) VALUES ($1, $2::uuid)", &[]).map(drop)
    }

    /// Its items go with it.
    pub fn remove_origin(&self, origin: &Origin) -> Result<()> {
        self.query_of(origin, "DELETE FROM backstory.origins WHERE member = $1 AND id = $2::uuid", &[]).map(drop)
    }

    pub fn digests(&self, origin: &Origin) -> Result<HashMap<Id, i64>> {
        let read = |row: &Row| Ok((row.try_get::<_, &str>(0)?.parse().map_err(Error::msg)?, row.try_get(1)?));
        self.query_of(origin, include_str!("sql/digests.sql"), &[])?.iter().map(read).collect()
    }

    /// With `retract`, colleagues erase the editions that these replace.
    pub fn put(&self, origin: &Origin, items: &[Item], retract: bool) -> Result<()> {
        fn column<'a, T>(items: &'a [Item], field: impl Fn(&'a Item) -> T) -> Vec<T> {
            items.iter().map(field).collect()
        }
        let parameters: [(&(dyn ToSql + Sync), Type); 8] = [
            (&origin.id, Type::TEXT),
            (&retract, Type::BOOL),
            (&column(items, |item| item.id.to_string()), Type::TEXT_ARRAY),
            (&column(items, |item| item.kind.as_str()), Type::TEXT_ARRAY),
            (&column(items, |item| &item.repository), Type::TEXT_ARRAY),
            (&column(items, |item| item.time.0), Type::INT8_ARRAY),
            (&column(items, Item::digest), Type::INT8_ARRAY),
            (&column(items, |item| &item.body), Type::TEXT_ARRAY),
        ];
        self.query(include_str!("sql/put.sql"), &parameters).map(drop)
    }

    pub fn withdraw(&self, origin: &Origin, ids: &[Id]) -> Result<()> {
        let ids: Vec<String> = ids.iter().map(Id::to_string).collect();
        self.query_of(origin, include_str!("sql/withdraw.sql"), &[(&ids, Type::TEXT_ARRAY)]).map(drop)
    }

    /// The next page of changes after a revision, oldest first.
    pub fn changes(&self, origin: &Origin, after: i64) -> Result<Vec<Change>> {
        let read = |row: &Row| {
            Ok(Change {
                id: row.try_get(0)?,
                revision: row.try_get(1)?,
                edition: row.try_get(2)?,
                first_kept: row.try_get(3)?,
                repository: row.try_get(4)?,
                time: row.try_get::<_, Option<i64>>(5)?.map(Time),
                size: row.try_get(6)?,
                body: row.try_get(7)?,
            })
        };
        let bounds: [(&(dyn ToSql + Sync), Type); 2] = [(&after, Type::INT8), (&(MAX_BODY_BYTES as i32), Type::INT4)];
        self.query_of(origin, include_str!("sql/changes.sql"), &bounds)?.iter().map(read).collect()
    }

    pub fn contributions(&self, origin: &Origin) -> Result<Vec<Contribution>> {
        let read = |row: &Row| {
            let count = |column| row.try_get::<_, i64>(column).map(|count| count as usize);
            Ok(Contribution {
                member: line(&origin.member, 100),
                repository: line(row.try_get(0)?, 500),
                tasks: count(1)?,
                learnings: count(2)?,
                tools: count(3)?,
                last_active: Time(row.try_get(4)?).clamp(Time(0), Time::now()),
            })
        };
        self.query_of(origin, include_str!("sql/contributions.sql"), &[])?.iter().map(read).collect()
    }
}

impl Drop for Database {
    /// Lets the connection say goodbye, or the server would log each sync as a lost client.
    fn drop(&mut self) {
        self.client = None;
        drop(self.runtime.block_on(async { tokio::time::timeout(Duration::from_secs(1), &mut self.connection).await }));
    }
}
