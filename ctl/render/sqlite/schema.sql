-- The tables of an export, as docs/exports.md describes them. SQLite keeps the comments that lie
-- inside a statement, so they also show in the database's own schema.
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA user_version = 1;
BEGIN;

-- The report. A column takes the key of the same name in the JSON report.

CREATE TABLE summary (
    -- One row, for all runs and GPUs. In every table, what is not known is NULL.
    simulated INTEGER, recorded_s REAL, energy_j REAL, energy_error_j REAL,
    energy_complete INTEGER, dropped_events INTEGER, drops TEXT, names_folded INTEGER
);
CREATE TABLE warnings (text TEXT);
CREATE TABLE runs (
    -- Times in other tables count from their run's start. Add offset_s to align them by wall clock.
    run_id INTEGER PRIMARY KEY, ref TEXT, name TEXT, run INTEGER, host TEXT, user TEXT,
    started TEXT, start_unix_ns INTEGER, offset_s REAL, state TEXT, stop_reason TEXT,
    exit_status INTEGER, duration_s REAL, recorded_s REAL, energy_j REAL, energy_error_j REAL,
    energy_complete INTEGER,
    labels TEXT, command TEXT -- both JSON
);
CREATE TABLE hosts (
    name TEXT, gpu_count INTEGER, recorded_s REAL, energy_j REAL, energy_error_j REAL,
    energy_complete INTEGER, busy REAL, idle_s REAL, idle_source TEXT
);
CREATE TABLE gpus (
    host TEXT, gpu TEXT, pci TEXT, vendor TEXT, name TEXT, shared INTEGER, energy_j REAL,
    energy_error_j REAL, energy_complete INTEGER, energy_method TEXT, energy_note TEXT,
    power_to_counter REAL, idle_s REAL,
    throttled_s TEXT, -- JSON: seconds by reason
    idle_source TEXT, partitioned INTEGER
);
CREATE TABLE gpu_metrics (
    -- Means are weighted by time. A metric without a mean has a reason.
    host TEXT, gpu TEXT, metric TEXT, unit TEXT, count INTEGER, mean REAL, min REAL, max REAL,
    covered_s REAL, rate_hz REAL, reason TEXT
);
CREATE TABLE ranges (
    -- By name. Energy is whole-device energy over wall_s, the union of the instances.
    name TEXT, parent TEXT, count INTEGER, unfinished INTEGER, total_s REAL, wall_s REAL,
    mean_s REAL, median_s REAL, p95_s REAL, energy_j REAL, energy_error_j REAL,
    energy_complete INTEGER, energy_resolved INTEGER, slowest_host TEXT, slowest_host_mean_s REAL,
    other_hosts_mean_s REAL, gpu_s REAL, gpu_energy_j REAL, gpu_energy_error_j REAL,
    gpu_energy_complete INTEGER, gpu_upper_bound INTEGER, energy_note TEXT
);
CREATE TABLE range_metrics (
    -- Over a range's union and all GPUs. The mean is that of one GPU.
    name TEXT, metric TEXT, count INTEGER, mean REAL, min REAL, max REAL, reason TEXT
);
CREATE TABLE kernels (
    name TEXT, count INTEGER, total_s REAL, mean_s REAL, median_s REAL, p95_s REAL,
    upper_bound INTEGER
);
CREATE TABLE copies (
    name TEXT, count INTEGER, total_s REAL, mean_s REAL, median_s REAL, p95_s REAL,
    upper_bound INTEGER
);
CREATE TABLE calls (
    name TEXT, count INTEGER, total_s REAL, mean_s REAL, median_s REAL, p95_s REAL,
    results TEXT -- JSON: the count of each result code
);
CREATE TABLE devices (host TEXT, gpu TEXT, name TEXT, sampled INTEGER);
CREATE TABLE app_values (
    name TEXT, count INTEGER, mean REAL, min REAL, max REAL, last REAL, not_finite INTEGER,
    first_not_finite_s REAL, first_not_finite_run TEXT
);
CREATE TABLE app_counts (
    name TEXT, total REAL, per_s REAL, energy_j_per REAL, not_finite INTEGER,
    first_not_finite_s REAL, first_not_finite_run TEXT
);
CREATE TABLE marks (run_id INTEGER REFERENCES runs, time_s REAL, text TEXT);
CREATE TABLE events (
    -- From the driver.
    run_id INTEGER REFERENCES runs, time_s REAL, gpu TEXT, name TEXT, code INTEGER, text TEXT
);
CREATE TABLE gaps (
    -- A NULL gpu or metric stands for all.
    run_id INTEGER REFERENCES runs, start_s REAL, end_s REAL, gpu TEXT, metric TEXT, reason TEXT
);

CREATE TABLE roofline (
    -- Of each range and kernel. The compute and memory shares are of the GPU's peaks.
    kind TEXT, name TEXT, basis TEXT, measured_s REAL, compute_share REAL, memory_share REAL,
    own_share REAL, bound TEXT
);

-- The timeline. timeline.c fills these by position.

CREATE TABLE recording (
    -- The time that counts: neither paused nor outside --from and --to.
    run_id INTEGER REFERENCES runs, start_s REAL, end_s REAL
);
CREATE TABLE series (
    -- One metric of one GPU in one run. Only by-process metrics have a pid.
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
CREATE TABLE kernel_names (name_id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE launches (
    -- kind is 'kernel' or 'copy'. launch_s is on the host, and start_s on the device.
    run_id INTEGER REFERENCES runs, kind TEXT, name_id INTEGER REFERENCES kernel_names, gpu TEXT,
    pid INTEGER, thread INTEGER, queue INTEGER, range_name TEXT, launch_s REAL, start_s REAL,
    duration_s REAL
);
CREATE VIEW kernel_instances AS
    SELECT run_id, kind, name, gpu, pid, thread, queue, range_name, launch_s, start_s, duration_s
    FROM launches JOIN kernel_names USING (name_id);
CREATE TABLE call_instances (
    run_id INTEGER REFERENCES runs, name TEXT, pid INTEGER, thread INTEGER, start_s REAL,
    duration_s REAL, result INTEGER
);
CREATE TABLE app_numbers (
    -- Each call of gpureel_value or gpureel_count: kind is 'value' or 'count'. The value is NULL
    -- if it was not finite.
    run_id INTEGER REFERENCES runs, kind TEXT, name TEXT, pid INTEGER, time_s REAL, value REAL
);
