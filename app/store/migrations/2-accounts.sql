-- Spend gains labels and counters, and the store keeps track of workers' open requests.

CREATE TABLE spend_summary (
    period TEXT, client TEXT, model TEXT,
    requests INTEGER, failed_requests INTEGER, prompt_tokens INTEGER, completion_tokens INTEGER,
    cache_read_tokens INTEGER, cache_write_tokens INTEGER, reasoning_tokens INTEGER,
    cost INTEGER, estimated_cost INTEGER, unpriced INTEGER,
    PRIMARY KEY (period, client, model)
) WITHOUT ROWID;
INSERT INTO spend_summary
    SELECT period, client, model, requests, 0, prompt_tokens, completion_tokens, 0, 0, 0, cost, 0, unpriced
    FROM spend;

DROP TABLE spend;
CREATE TABLE spend (
    period TEXT, client TEXT, key TEXT, user TEXT, tag TEXT, model TEXT,
    requests INTEGER, failed_requests INTEGER, prompt_tokens INTEGER, completion_tokens INTEGER,
    cache_read_tokens INTEGER, cache_write_tokens INTEGER, reasoning_tokens INTEGER,
    cost INTEGER, estimated_cost INTEGER, unpriced INTEGER,
    PRIMARY KEY (period, client, key, user, tag, model)
) WITHOUT ROWID;
INSERT INTO spend
    SELECT period, client, '', '', '', model, requests, 0, prompt_tokens, completion_tokens, 0, 0, 0, cost, 0, unpriced
    FROM spend_summary;

CREATE TABLE spent (period TEXT, account TEXT, cost INTEGER, PRIMARY KEY (period, account)) WITHOUT ROWID;
INSERT INTO spent SELECT period, client, sum(cost) FROM spend_summary GROUP BY period, client;

DROP TABLE clients;
CREATE TABLE accounts (name TEXT PRIMARY KEY, state BLOB) WITHOUT ROWID;

DROP TABLE workers;
CREATE TABLE workers (id TEXT PRIMARY KEY, last_report INTEGER, lease_until REAL) WITHOUT ROWID;
CREATE TABLE dead_workers (id TEXT PRIMARY KEY, last_report INTEGER, since REAL) WITHOUT ROWID;
-- A worker's row 0 is from its last settlement, and the others have what each report admitted since.
CREATE TABLE open_requests (
    worker TEXT, report INTEGER, estimates BLOB, PRIMARY KEY (worker, report)
) WITHOUT ROWID;
