-- `holder` is the client and the name, until the key is revoked. `record` is the whole key, as JSON.
CREATE TABLE keys (
    number INTEGER PRIMARY KEY, version INTEGER UNIQUE, digest TEXT UNIQUE, holder TEXT UNIQUE, record TEXT
);
