-- The timeline's tables, as docs/exports.md describes them. sqlite.c fills them by position, and
-- adds the report's. SQLite keeps the comments that lie inside a statement, so they also
-- show in the database's own schema.
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA user_version = 1;
BEGIN;

CREATE TABLE recording (
    -- The time that counts: neither paused nor outside --from and --to.
    run_id INTEGER REFERENCES runs, start_s REAL, end_s REAL
);
CREATE TABLE series (
    -- One metric of one device in one run. The host has no gpu. Only by-process metrics have a pid.
    series_id INTEGER PRIMARY KEY, run_id INTEGER REFERENCES runs, gpu TEXT, pid INTEGER,
    metric TEXT, unit TEXT
);
CREATE TABLE samples (
    series_id INTEGER REFERENCES series, time_s REAL, value REAL, PRIMARY KEY (series_id, time_s)
) WITHOUT ROWID;
CREATE VIEW readings AS
    SELECT run_id, time_s, gpu, pid, metric, value, unit FROM series JOIN samples USING (series_id);
CREATE TABLE range_instances (
    -- start_s and end_s are the range's own; duration_s is the recording time between them.
    run_id INTEGER REFERENCES runs, name TEXT, pid INTEGER, thread INTEGER, depth INTEGER,
    start_s REAL, end_s REAL, duration_s REAL, unfinished INTEGER
);
CREATE TABLE span_instances (
    -- A range on a GPU's clock. launch_s is when it began on the host, and start_s on the device.
    run_id INTEGER REFERENCES runs, name TEXT, gpu TEXT, pid INTEGER, thread INTEGER,
    launch_s REAL, start_s REAL, duration_s REAL
);
CREATE TABLE kernel_names (name_id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE launches (
    -- kind is 'kernel' or 'copy'. launch_s is on the host, and start_s on the device.
    run_id INTEGER REFERENCES runs, kind TEXT, name_id INTEGER REFERENCES kernel_names, gpu TEXT,
    pid INTEGER, thread INTEGER, queue INTEGER, range_name TEXT, launch_s REAL, start_s REAL,
    duration_s REAL, bytes INTEGER, pinned INTEGER, grid TEXT, block TEXT
);
CREATE VIEW kernel_instances AS
    SELECT run_id, kind, name, gpu, pid, thread, queue, range_name, launch_s, start_s, duration_s,
        bytes, pinned, max(start_s - launch_s, 0.0) AS delay_s, grid, block
    FROM launches JOIN kernel_names USING (name_id);
CREATE TABLE call_instances (
    run_id INTEGER REFERENCES runs, name TEXT, pid INTEGER, thread INTEGER, start_s REAL,
    duration_s REAL, result INTEGER
);
CREATE TABLE stack_frames (
    -- A line of Python, reached by one chain of callers. own is 1 in the program's own code.
    frame_id INTEGER PRIMARY KEY, caller_id INTEGER REFERENCES stack_frames, file TEXT,
    line INTEGER, function TEXT, own INTEGER
);
CREATE TABLE stack_samples (
    -- frame_id is the innermost frame, and place_id the innermost that is the program's own.
    run_id INTEGER REFERENCES runs, pid INTEGER, thread INTEGER, start_s REAL, end_s REAL,
    frame_id INTEGER REFERENCES stack_frames, place_id INTEGER REFERENCES stack_frames
);
CREATE TABLE app_numbers (
    -- Each call of gpureel_value or gpureel_count: kind is 'value' or 'count'. The value is NULL
    -- if it was not finite.
    run_id INTEGER REFERENCES runs, kind TEXT, name TEXT, pid INTEGER, time_s REAL, value REAL
);
