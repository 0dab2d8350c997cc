-- Warren's SQLite schema, version 1.
--
-- A job is written once, to warren_jobs. Its state is which one of four narrow
-- tables holds its id: warren_ready, warren_leases, warren_done or warren_parked.
-- To look at jobs by hand, query the view warren_job_states.
--
-- Times are microseconds since the Unix epoch. Durations inside JSON are nanoseconds.

CREATE TABLE warren_meta (
    format   INTEGER NOT NULL, -- the schema version
    revision INTEGER NOT NULL, -- replaced whenever something that processes cache changes
    last_id  INTEGER NOT NULL  -- at least every id that has left warren_jobs, so none is reused
);
INSERT INTO warren_meta VALUES (1, 1, 0);

CREATE TABLE warren_queues (
    name     TEXT PRIMARY KEY,
    settings TEXT NOT NULL,             -- JSON
    paced_to INTEGER NOT NULL DEFAULT 0 -- the time up to which the rate limit is spent
) WITHOUT ROWID;

-- A lane is one kind of job in one queue. Its counts are updated once per commit.
CREATE TABLE warren_lanes (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    queue     TEXT NOT NULL,
    kind      TEXT NOT NULL,
    scheduled INTEGER NOT NULL DEFAULT 0,
    blocked   INTEGER NOT NULL DEFAULT 0,
    ready     INTEGER NOT NULL DEFAULT 0,
    running   INTEGER NOT NULL DEFAULT 0,
    done      INTEGER NOT NULL DEFAULT 0,
    dead      INTEGER NOT NULL DEFAULT 0,
    cancelled INTEGER NOT NULL DEFAULT 0,
    UNIQUE (queue, kind)
);

CREATE TABLE warren_jobs (
    id         INTEGER PRIMARY KEY,
    lane       INTEGER NOT NULL,
    priority   INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    options    TEXT,         -- JSON: headers, keys and policy; NULL if the job has none
    payload    BLOB NOT NULL -- last, so that reading the other columns never pages through it
);

-- What has happened to a job, such as attempts spent. A job that is enqueued
-- ready and succeeds at once never has a row here.
CREATE TABLE warren_marks (
    id    INTEGER PRIMARY KEY,
    marks TEXT NOT NULL -- JSON
);

-- Only what can be claimed, in the order of claiming.
CREATE TABLE warren_ready (
    lane     INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    position INTEGER NOT NULL, -- the id, or a later number if the job was sent to the back
    id       INTEGER NOT NULL,
    PRIMARY KEY (lane, priority DESC, position)
) WITHOUT ROWID;
CREATE INDEX warren_ready_sent_back ON warren_ready (lane, id) WHERE position <> id;

-- Running jobs. Prefetch bounds this table, so it needs no index.
CREATE TABLE warren_leases (
    id        INTEGER PRIMARY KEY,
    lane      INTEGER NOT NULL,
    consumer  INTEGER NOT NULL,
    token     INTEGER NOT NULL,
    at        INTEGER NOT NULL,
    last      INTEGER NOT NULL, -- 1 if losing this lease kills the job
    cancelled INTEGER NOT NULL  -- 1 once someone has asked the worker to stop
);

CREATE TABLE warren_done (
    lane INTEGER NOT NULL,
    id   INTEGER NOT NULL,
    at   INTEGER NOT NULL,
    PRIMARY KEY (lane, id)
) WITHOUT ROWID;

-- Jobs off the fast path.
CREATE TABLE warren_parked (
    id    INTEGER PRIMARY KEY,
    lane  INTEGER NOT NULL,
    state INTEGER NOT NULL, -- 1 scheduled, 2 blocked, 6 dead, 7 cancelled
    at    INTEGER NOT NULL, -- when it is due if scheduled, else when it came here
    gate  TEXT,             -- the gate that it is blocked at
    turn  INTEGER NOT NULL, -- lower passes the gate first
    cause INTEGER           -- the group of the error that it died of or is retrying after
);
CREATE INDEX warren_parked_lane ON warren_parked (lane, state, id);
CREATE INDEX warren_parked_due ON warren_parked (at) WHERE state = 1;
CREATE INDEX warren_parked_gate ON warren_parked (gate, turn, id) WHERE gate IS NOT NULL;
CREATE INDEX warren_parked_cause ON warren_parked (lane, state, cause, id) WHERE cause IS NOT NULL;

-- An order key or a limit key that some job has passed. A row named ended/ID is instead a job
-- whose dependents have yet to be told: passed is the state that it ended in, latest the last one told.
CREATE TABLE warren_gates (
    name    TEXT PRIMARY KEY,
    passed  INTEGER NOT NULL, -- jobs that hold a place
    running INTEGER NOT NULL, -- how many of those are leased
    latest  INTEGER NOT NULL  -- the newest job in an order key's line
) WITHOUT ROWID;

-- The newest job with each unique key. Whether the key is taken depends on that job's state.
CREATE TABLE warren_unique (
    name TEXT PRIMARY KEY,
    id   INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE warren_dependencies (
    parent INTEGER NOT NULL,
    child  INTEGER NOT NULL,
    met    INTEGER NOT NULL,
    PRIMARY KEY (parent, child)
) WITHOUT ROWID;
CREATE INDEX warren_dependencies_child ON warren_dependencies (child, parent);

CREATE TABLE warren_failures (
    seq     INTEGER PRIMARY KEY,
    id      INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    error   TEXT NOT NULL
);
CREATE INDEX warren_failures_job ON warren_failures (id, seq);

-- How many dead jobs share each group of errors.
CREATE TABLE warren_causes (
    lane  INTEGER NOT NULL,
    cause INTEGER NOT NULL,
    jobs  INTEGER NOT NULL,
    PRIMARY KEY (lane, cause)
) WITHOUT ROWID;

-- What handlers store.
CREATE TABLE warren_outputs (
    id   INTEGER NOT NULL,
    slot INTEGER NOT NULL, -- 1 result, 2 progress, 3 checkpoint
    data BLOB NOT NULL,
    PRIMARY KEY (id, slot)
);

CREATE TABLE warren_consumers (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    beat    INTEGER NOT NULL, -- the time of its last heartbeat; others watch only whether it changes
    profile TEXT NOT NULL     -- JSON
);

CREATE TABLE warren_exchanges (
    name TEXT PRIMARY KEY,
    type TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE warren_bindings (
    exchange TEXT NOT NULL,
    queue    TEXT NOT NULL,
    pattern  TEXT NOT NULL,
    PRIMARY KEY (exchange, queue, pattern)
) WITHOUT ROWID;

CREATE TABLE warren_schedules (
    name     TEXT PRIMARY KEY,
    next_at  INTEGER,       -- NULL while paused
    schedule TEXT NOT NULL, -- JSON
    payload  BLOB NOT NULL
);
CREATE INDEX warren_schedules_next ON warren_schedules (next_at);

-- Activity per minute. The queue '' sums all queues, and minute 0 sums all time.
CREATE TABLE warren_history (
    queue    TEXT NOT NULL,
    minute   INTEGER NOT NULL,
    enqueued INTEGER NOT NULL,
    started  INTEGER NOT NULL,
    done     INTEGER NOT NULL,
    failed   INTEGER NOT NULL,
    waited   INTEGER NOT NULL, -- milliseconds, summed over the jobs started
    backlog  INTEGER NOT NULL,
    PRIMARY KEY (queue, minute)
) WITHOUT ROWID;

CREATE VIEW warren_job_states AS
SELECT j.id, l.queue, l.kind,
       CASE WHEN r.id IS NOT NULL THEN 'running'
            WHEN d.id IS NOT NULL THEN 'done'
            WHEN p.state = 1 THEN 'scheduled'
            WHEN p.state = 2 THEN 'blocked'
            WHEN p.state = 6 THEN 'dead'
            WHEN p.state = 7 THEN 'cancelled'
            ELSE 'ready' END AS state,
       coalesce(json_extract(m.marks, '$.spent'), 0) + (coalesce(r.id, d.id) IS NOT NULL) AS attempt,
       j.priority, j.created_at, j.options, j.payload
FROM warren_jobs j
JOIN warren_lanes l ON l.id = j.lane
LEFT JOIN warren_marks m ON m.id = j.id
LEFT JOIN warren_leases r ON r.id = j.id
LEFT JOIN warren_done d ON d.lane = j.lane AND d.id = j.id
LEFT JOIN warren_parked p ON p.id = j.id;
