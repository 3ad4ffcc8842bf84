-- Each record is JSON. The other columns are there to be searched.
CREATE TABLE settings (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE patients (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    -- How often the patient's inputs and derived results have changed. See PATIENTS_OF in database.py.
    revision INTEGER NOT NULL DEFAULT 0,
    derived_revision INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE eyes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    patient INTEGER AS (json_extract(record, '$.patient')) STORED REFERENCES patients ON DELETE CASCADE,
    eye TEXT AS (json_extract(record, '$.eye')) STORED
);
CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    patient INTEGER AS (json_extract(record, '$.patient')) STORED REFERENCES patients ON DELETE CASCADE
);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    series INTEGER AS (json_extract(record, '$.series')) STORED REFERENCES series ON DELETE CASCADE,
    pixels TEXT AS (json_extract(record, '$.pixels')) STORED,
    stamp TEXT AS (json_extract(record, '$.source.stamp')) STORED,
    present INTEGER AS (json_extract(record, '$.presence') = 'present') STORED,
    ungradable INTEGER AS (json_extract(record, '$.ungradable')) STORED,
    disc INTEGER AS (json_extract(record, '$.disc')) STORED
);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    visit INTEGER AS (json_extract(record, '$.visit')) STORED REFERENCES visits ON DELETE CASCADE,
    grader TEXT AS (json_extract(record, '$.grader')) STORED,
    status TEXT AS (json_extract(record, '$.status')) STORED
);
CREATE TABLE discs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    visit INTEGER AS (json_extract(record, '$.visit')) STORED REFERENCES visits ON DELETE CASCADE
);
-- The pixels of readings and disc labels, each once.
CREATE TABLE masks (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    digest TEXT NOT NULL,
    mask BLOB NOT NULL,
    PRIMARY KEY (visit, digest)
);
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);
CREATE TABLE edits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    change INTEGER AS (json_extract(record, '$.change')) STORED REFERENCES changes ON DELETE CASCADE
);
-- What was learned from reading a file, so that it need not be read again.
CREATE TABLE files (stamp TEXT PRIMARY KEY, record TEXT NOT NULL);
-- The images and files that a watched folder must not bring in again, as keyed digests.
CREATE TABLE handled (code TEXT PRIMARY KEY) WITHOUT ROWID;
-- All that can be computed again. The key is a digest of everything that it was computed from.
CREATE TABLE derived (
    visit INTEGER NOT NULL REFERENCES visits ON DELETE CASCADE,
    key TEXT NOT NULL,
    kind TEXT NOT NULL,
    purpose TEXT NOT NULL,
    record TEXT NOT NULL,
    mask BLOB,
    planes BLOB,
    PRIMARY KEY (visit, key)
);
-- What the list of patients shows of a series. It counts only while its patient's revisions are those of its stamp.
CREATE TABLE summaries (
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    grader TEXT NOT NULL,
    stamp TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (series, grader)
);
CREATE INDEX eyes_by_patient ON eyes (patient);
CREATE INDEX series_by_patient ON series (patient);
CREATE INDEX visits_by_series ON visits (series, present);
CREATE INDEX visits_by_pixels ON visits (pixels);
CREATE INDEX readings_by_visit ON readings (visit, grader, id, status);
CREATE INDEX discs_by_visit ON discs (visit);
CREATE INDEX edits_by_change ON edits (change);
