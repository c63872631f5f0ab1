BEGIN TRANSACTION;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    incident INTEGER REFERENCES incidents ON DELETE CASCADE,
    body TEXT NOT NULL, is_due INTEGER NOT NULL);
INSERT INTO "events" VALUES(1,1,'{"id": "72bf3633-ce70-4cba-a193-e124643cf272", "event": "raised", "time": "2026-03-01T02:00:01Z", "incident": {"id": 1, "name": "bus", "level": "fail", "state": "raised", "opened": "2026-03-01T02:00:01Z", "returned": null, "closed": null, "acknowledged": null, "shelved_until": null, "first": 9.0, "worst": 9.0, "present": 9.0, "count": 1, "explanation": "volts > 11: volts = 9 (at least 11)", "signals": ["volts"]}}',0);
CREATE TABLE evidence (
    incident INTEGER REFERENCES incidents ON DELETE CASCADE, round TEXT, samples BLOB,
    PRIMARY KEY (incident, round));
INSERT INTO "evidence" VALUES(1,'onset',X'7801AB562AC9CC4D2D56B2528836343737323636303130D033D05180F30CF50C627514948A33D3F31273400AAB95CAF2734A205A8C404A2D812A6A6B01CB341375');
INSERT INTO "evidence" VALUES(1,'worst',X'7801AB562AC9CC4D2D56B2528836343737323636303130D033D05180F30CF50C627514948A33D3F31273400AAB95CAF2734A205A8C404A2D812A6A6B01CB341375');
CREATE TABLE facts (name TEXT PRIMARY KEY, value);
INSERT INTO "facts" VALUES('identity','1015e823e672772683c295961480b6c1');
INSERT INTO "facts" VALUES('dropped',0);
INSERT INTO "facts" VALUES('is_covered',1);
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, level TEXT NOT NULL,
    opened REAL NOT NULL, last REAL NOT NULL, returned REAL, closed REAL, acknowledged REAL,
    shelved_until REAL, count INTEGER, severity INTEGER, excess REAL,
    first REAL, worst REAL, present REAL, explanation TEXT, signals TEXT, diagnosis TEXT);
INSERT INTO "incidents" VALUES(1,'bus','fail',1772330401.0,1772330401.0,NULL,NULL,NULL,NULL,1,2,1.81818181818181823228e-01,9.0,9.0,9.0,'volts > 11: volts = 9 (at least 11)','["volts"]','null');
CREATE TABLE runs (started REAL NOT NULL, alive REAL NOT NULL, has_stopped INTEGER NOT NULL);
INSERT INTO "runs" VALUES(1.79889423911466360093e+09,1.79889423930612444872e+09,1);
CREATE INDEX by_name ON incidents (name, opened);
CREATE INDEX outstanding ON incidents (closed, acknowledged);
CREATE INDEX by_incident ON events (incident);
CREATE INDEX due ON events (number) WHERE is_due;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('incidents',1);
INSERT INTO "sqlite_sequence" VALUES('events',1);
COMMIT;
PRAGMA application_id = 1398036567;
PRAGMA user_version = 1;
