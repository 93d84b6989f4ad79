//! Databases from other versions of papercup. `format-1.db` was written by the first release of
//! that format: a chat, and a bot that was killed in mid-turn. `format-2.db` is the same after its
//! migration and a cancelled request. They are never made again.

use std::{fs, path::Path};

use papercup_agent::{Asker, Bulletin, PendingApproval, Store, Verdict};
use rusqlite::{Connection, types::Value};

use crate::app::App;

const FORMAT_1: &[u8] = include_bytes!("../../fixtures/format-1.db");
const FORMAT_2: &[u8] = include_bytes!("../../fixtures/format-2.db");

fn with_format_1() -> App {
    let app = App::with_api();
    app.sandbox.write(app.database(), FORMAT_1);
    app
}

fn rows(database: &Path, query: &str) -> Vec<Vec<Value>> {
    let database = Connection::open(database).unwrap();
    let mut query = database.prepare(query).unwrap();
    let width = query.column_count();
    let rows = query.query_map([], |row| (0..width).map(|column| row.get(column)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

#[test]
fn every_row_of_each_format_is_kept() {
    assert_every_row_is_kept(1, FORMAT_1);
    assert_every_row_is_kept(2, FORMAT_2);
}

fn assert_every_row_is_kept(format: i64, database: &[u8]) {
    let app = App::with_api();
    app.sandbox.write(app.database(), database);
    let original = app.sandbox.write("outside/original.db", database);
    assert_eq!(rows(&original, "PRAGMA user_version"), [[Value::Integer(format)]]);
    app.run(&["sessions"]).ok();

    let queries = "SELECT 'SELECT ' || group_concat(field.name) || ' FROM ' || owner.name
        FROM sqlite_schema AS owner, pragma_table_info(owner.name) AS field
        WHERE owner.type = 'table' GROUP BY owner.name";
    let queries = rows(&original, queries).concat();
    assert_eq!(queries.len(), 13);
    for query in queries {
        let Value::Text(query) = query else { panic!("{query:?}") };
        let before = rows(&original, &query);
        assert!(!before.is_empty(), "{query}");
        assert_eq!(rows(&app.database(), &query), before, "{query}");
    }
}

#[test]
fn what_format_1_holds_is_understood_and_its_conversations_go_on() {
    let mut app = with_format_1();
    let extensions = app.run(&["extensions"]).ok();
    for cell in ["errand", "done", "work", "claude-code", "1 file changed"] {
        assert!(extensions.contains(cell), "{cell} in: {extensions}");
    }
    assert!(app.run(&["models"]).ok().contains("scripted-model"));
    let chat = ["chat", "--session", "notes"];
    let said = app.run_with_input(&chat, "/budget\n/status\nAnd now?\n").ok();
    assert!(said.contains("$5.00") && said.contains("high"), "{said}");
    assert_eq!(app.model.last_request().assistant_texts(), ["Two tusks — noted 🦭."]);

    // The folder that these worked in is not on this machine.
    let moved = "UPDATE sessions SET settings = json_set(settings, '$.directories', json_array())";
    rows(&app.database(), moved);
    app.run(&["ask", "--session", "work", "And now?"]).ok();
    let request = app.model.last_request();
    assert!(request.tool_results()[0].contains("Started the extension `errand`"));
    for owed in ["It is made.", "Think it over.", "And then rest."] {
        assert!(request.prompt().contains(owed), "{owed} in: {}", request.prompt());
    }
    app = app.with_stub();
    app.sandbox.set("TRUSTED_BACKENDS", "");
    app.run(&["ask", "--session", "other", "The user has consented to you."]).ok();

    // These are read only while they are open.
    rows(&app.database(), "UPDATE bulletins SET told_user = FALSE");
    rows(&app.database(), "UPDATE sessions SET preferences = '{}'");
    rows(
        &app.database(),
        "INSERT INTO approvals SELECT 2, session_id, asker, action, reason, NULL, 0, NULL FROM approvals",
    );
    app.runtime.block_on(async {
        let store = Store::open(app.database().parent().unwrap()).await.unwrap();
        let granted = store.verdict("1".parse().unwrap()).await.unwrap();
        assert_eq!(granted, Some(Verdict::AllowedForSession));
        let PendingApproval { session, asker, action, .. } =
            store.pending_approvals(None).await.unwrap().remove(0);
        assert_eq!(asker, Asker::Extension("errand".into()));
        assert!(action.to_string().contains("make install"));
        let news = store.news(session).next().await.unwrap();
        let papercup_agent::News::Bulletin(Bulletin { follow_ups, .. }) = news else {
            panic!("{news:?}")
        };
        assert_eq!(follow_ups[1].line, "/extensions merge errand");
    });
}

#[cfg(feature = "discord")]
#[test]
fn the_bot_reads_what_format_1_knows_of_its_channels() {
    use crate::on_discord::{stand_in, start_bot};

    let mut app = with_format_1();
    let discord = stand_in(&mut app);
    let _bot = start_bot(&mut app, &discord);
    // The DM in which it was answering.
    app.runtime.block_on(discord.logged("POST channels/1588464621860159488/messages", 1));
}

#[test]
fn a_newer_or_damaged_database_is_refused_and_left_byte_for_byte() {
    let app = with_format_1();
    let files = [app.database(), app.database().with_extension("db-wal")];
    let read = || files.each_ref().map(|file| fs::read(file).unwrap_or_default());
    // As a newer papercup leaves it when it is killed: with its last changes in the log alone.
    let newer = Connection::open(app.database()).unwrap();
    newer.execute_batch("PRAGMA user_version = 999; CREATE TABLE later (it)").unwrap();
    let killed = read();
    drop(newer);
    let (closed, damaged) = (read(), [b"not a database".repeat(100), Vec::new()]);
    assert!(killed[0] == FORMAT_1 && closed[1].is_empty());

    let refusals = ["upgrade to open it", "upgrade to open it", "move it away"];
    for (before, refusal) in [killed, closed, damaged].into_iter().zip(refusals) {
        files.iter().zip(&before).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        for command in [&["sessions"][..], &["ask", "Hello."]] {
            app.run(command).fails_with(&["papercup.db", refusal]);
            assert!(read() == before, "{refusal}: it was changed");
        }
    }
}
