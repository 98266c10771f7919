CREATE TABLE history (position INTEGER PRIMARY KEY, labels TEXT, line TEXT);
CREATE TABLE history_size AS SELECT 0 AS total;
CREATE TABLE traffic (
    width INTEGER, start INTEGER, name TEXT, count INTEGER, PRIMARY KEY (width, start, name)
) WITHOUT ROWID;
CREATE TABLE statuses (worker TEXT PRIMARY KEY, last_batch INTEGER, seen REAL, status TEXT);
