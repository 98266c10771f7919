-- Each turn renews every response of its chain, so what changes is kept apart from the large values.
CREATE TABLE responses (
    address TEXT PRIMARY KEY, previous TEXT, client TEXT, size INTEGER, expires REAL
) WITHOUT ROWID;
CREATE INDEX responses_by_expiry ON responses (expires);
CREATE INDEX responses_by_client ON responses (client, expires);
CREATE TABLE response_bodies (address TEXT PRIMARY KEY, turn BLOB, details BLOB);
CREATE TABLE response_items (address TEXT PRIMARY KEY, response TEXT, item BLOB);
CREATE INDEX items_by_response ON response_items (response);

CREATE TABLE response_clients (client TEXT PRIMARY KEY, size INTEGER) WITHOUT ROWID;
CREATE INDEX response_clients_by_size ON response_clients (size);
CREATE TABLE response_bytes AS SELECT 0 AS total;

CREATE TRIGGER count_response AFTER INSERT ON responses BEGIN
    INSERT OR IGNORE INTO response_clients VALUES (new.client, 0);
    UPDATE response_clients SET size = size + new.size WHERE client = new.client;
    UPDATE response_bytes SET total = total + new.size;
END;
CREATE TRIGGER drop_response AFTER DELETE ON responses BEGIN
    DELETE FROM response_bodies WHERE address = old.address;
    DELETE FROM response_items WHERE response = old.address;
    UPDATE response_clients SET size = size - old.size WHERE client = old.client;
    DELETE FROM response_clients WHERE client = old.client AND size = 0;
    UPDATE response_bytes SET total = total - old.size;
END;
