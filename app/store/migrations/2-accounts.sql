-- Spend gains labels and counters, and the store keeps track of workers' open requests.

CREATE TABLE migrated AS SELECT 2 AS version;

CREATE TABLE spend_summary (
    period TEXT, client TEXT, model TEXT,
    requests INTEGER, failed_requests INTEGER DEFAULT 0, prompt_tokens INTEGER, completion_tokens INTEGER,
    cache_read_tokens INTEGER DEFAULT 0, cache_write_tokens INTEGER DEFAULT 0, reasoning_tokens INTEGER DEFAULT 0,
    cost INTEGER, estimated_cost INTEGER DEFAULT 0, unpriced INTEGER,
    PRIMARY KEY (period, client, model)
) WITHOUT ROWID;
CREATE TABLE spend_details (
    period TEXT, client TEXT, key TEXT DEFAULT '', user TEXT DEFAULT '', tag TEXT DEFAULT '', model TEXT,
    requests INTEGER, failed_requests INTEGER DEFAULT 0, prompt_tokens INTEGER, completion_tokens INTEGER,
    cache_read_tokens INTEGER DEFAULT 0, cache_write_tokens INTEGER DEFAULT 0, reasoning_tokens INTEGER DEFAULT 0,
    cost INTEGER, estimated_cost INTEGER DEFAULT 0, unpriced INTEGER,
    PRIMARY KEY (period, client, key, user, tag, model)
) WITHOUT ROWID;
CREATE TABLE spent (period TEXT, account TEXT, cost INTEGER, PRIMARY KEY (period, account)) WITHOUT ROWID;

-- A worker of version 0.2 may still be running. What it adds to its table `spend` goes to the new tables too.
CREATE TRIGGER copy_spend BEFORE INSERT ON spend BEGIN
    INSERT INTO spend_summary (period, client, model, requests, prompt_tokens, completion_tokens, cost, unpriced)
        VALUES (
            new.period, new.client, new.model,
            new.requests, new.prompt_tokens, new.completion_tokens, new.cost, new.unpriced
        )
        ON CONFLICT DO UPDATE SET
            requests = requests + new.requests, prompt_tokens = prompt_tokens + new.prompt_tokens,
            completion_tokens = completion_tokens + new.completion_tokens,
            cost = cost + new.cost, unpriced = unpriced + new.unpriced;
    INSERT INTO spend_details (period, client, model, requests, prompt_tokens, completion_tokens, cost, unpriced)
        VALUES (
            new.period, new.client, new.model,
            new.requests, new.prompt_tokens, new.completion_tokens, new.cost, new.unpriced
        )
        ON CONFLICT DO UPDATE SET
            requests = requests + new.requests, prompt_tokens = prompt_tokens + new.prompt_tokens,
            completion_tokens = completion_tokens + new.completion_tokens,
            cost = cost + new.cost, unpriced = unpriced + new.unpriced;
    INSERT INTO spent VALUES (new.period, new.client, new.cost) ON CONFLICT DO UPDATE SET cost = cost + new.cost;
END;
-- This inserts nothing, and runs the trigger for each row that is there already.
INSERT INTO spend SELECT * FROM spend WHERE true ON CONFLICT DO NOTHING;

CREATE TABLE accounts (name TEXT PRIMARY KEY, state BLOB) WITHOUT ROWID;

CREATE TABLE living_workers (id TEXT PRIMARY KEY, last_report INTEGER, lease_until REAL) WITHOUT ROWID;
CREATE TABLE dead_workers (id TEXT PRIMARY KEY, last_report INTEGER, since REAL) WITHOUT ROWID;
-- A worker's row 0 is from its last settlement, and the others have what each report admitted since.
CREATE TABLE open_requests (
    worker TEXT, report INTEGER, estimates BLOB, PRIMARY KEY (worker, report)
) WITHOUT ROWID;
