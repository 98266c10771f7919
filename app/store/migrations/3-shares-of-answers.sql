-- The bytes of answers are also summed for each client. The client '' has no share to keep to.

ALTER TABLE answers ADD COLUMN client TEXT DEFAULT '';
CREATE TABLE answer_shares (client TEXT PRIMARY KEY, bytes INTEGER) WITHOUT ROWID;

CREATE TRIGGER resize_share AFTER UPDATE OF size ON answers WHEN new.client != '' AND new.size != old.size BEGIN
    INSERT INTO answer_shares VALUES (new.client, new.size - old.size)
        ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
    DELETE FROM answer_shares WHERE client = new.client AND bytes = 0;
END;
CREATE TRIGGER shrink_share AFTER DELETE ON answers WHEN old.client != '' BEGIN
    UPDATE answer_shares SET bytes = bytes - old.size WHERE client = old.client;
    DELETE FROM answer_shares WHERE client = old.client AND bytes = 0;
END;
