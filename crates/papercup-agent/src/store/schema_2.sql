-- The part of `usd` that is an estimate.
ALTER TABLE spending ADD COLUMN estimated_usd REAL NOT NULL DEFAULT 0;

-- Has the file rewritten once, if it may hold the text of a session that format 1 deleted.
INSERT OR IGNORE INTO memos SELECT 'unscrubbed-sessions', 'earlier', 'null' FROM sqlite_sequence
WHERE name = 'sessions' AND seq > (SELECT count(*) FROM sessions);
