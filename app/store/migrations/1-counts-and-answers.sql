PRAGMA user_version = 1;

CREATE TABLE workers (id TEXT PRIMARY KEY, last_report INTEGER, seen REAL) WITHOUT ROWID;
CREATE TABLE clients (name TEXT PRIMARY KEY, state BLOB) WITHOUT ROWID;
CREATE TABLE spend (
    period TEXT, client TEXT, model TEXT,
    requests INTEGER, prompt_tokens INTEGER, completion_tokens INTEGER, cost INTEGER, unpriced INTEGER,
    PRIMARY KEY (period, client, model)
) WITHOUT ROWID;

CREATE TABLE answers (
    id TEXT PRIMARY KEY, key TEXT UNIQUE, head BLOB, lease_until REAL, expires REAL,
    size INTEGER DEFAULT 0, read_at REAL DEFAULT 0, has_ended INTEGER DEFAULT 0,
    has_output INTEGER DEFAULT 0, is_lost INTEGER DEFAULT 0, is_cancelled INTEGER DEFAULT 0
);
CREATE INDEX answers_by_expiry ON answers (expires);
CREATE TABLE pieces (answer TEXT, end INTEGER, bytes BLOB);
CREATE INDEX pieces_by_answer ON pieces (answer, end);
CREATE TABLE answer_bytes AS SELECT 0 AS total;
CREATE TRIGGER drop_pieces AFTER DELETE ON answers BEGIN
    DELETE FROM pieces WHERE answer = old.id;
    UPDATE answer_bytes SET total = total - old.size;
END;
