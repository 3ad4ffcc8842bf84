-- Each record is JSON; the other columns are there to be searched.
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, record TEXT NOT NULL UNIQUE);
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL,
    patient TEXT AS (json_extract(record, '$.patient'))
);
CREATE TABLE visits (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL,
    series INTEGER AS (json_extract(record, '$.series')),
    file TEXT AS (json_extract(record, '$.file')),
    pixels TEXT AS (json_extract(record, '$.pixels'))
);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL,
    visit INTEGER AS (json_extract(record, '$.visit')),
    grader TEXT AS (json_extract(record, '$.grader')),
    status TEXT AS (json_extract(record, '$.status')),
    mask BLOB NOT NULL
);
CREATE TABLE discs (
    id INTEGER PRIMARY KEY,
    record TEXT NOT NULL,
    visit INTEGER AS (json_extract(record, '$.visit')),
    status TEXT AS (json_extract(record, '$.status')),
    mask BLOB NOT NULL
);
-- A method's answer for a visit. It can be computed again, so only the latest is kept.
CREATE TABLE evidence (visit INTEGER PRIMARY KEY, run INTEGER NOT NULL, planes BLOB NOT NULL);
-- What a series, a visit or a setting was before someone changed it.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    reader TEXT NOT NULL,
    subject TEXT NOT NULL,
    before TEXT
);
CREATE INDEX series_by_patient ON series (patient);
CREATE INDEX visits_by_series ON visits (series);
CREATE INDEX visits_by_file ON visits (file);
CREATE INDEX visits_by_pixels ON visits (pixels);
CREATE INDEX readings_by_visit ON readings (visit, grader, id, status);
CREATE INDEX discs_by_visit ON discs (visit);
