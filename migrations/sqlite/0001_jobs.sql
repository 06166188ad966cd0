-- Times are milliseconds since 1970 on the database's clock. Never edit a released migration: add another.

CREATE TABLE jobs (
    sequence        INTEGER PRIMARY KEY AUTOINCREMENT,
    id              TEXT NOT NULL UNIQUE,
    state           TEXT NOT NULL DEFAULT 'queued',
    request         TEXT NOT NULL,             -- JSON: options, labels and the upload's outline
    idempotency_key TEXT UNIQUE,
    fingerprint     TEXT NOT NULL,             -- tells a retry from another request with the same key
    attempt         BIGINT NOT NULL DEFAULT 0, -- only grows; every write of a worker checks it
    excused         BIGINT NOT NULL DEFAULT 0, -- attempts that do not count against the job
    claimable_at    BIGINT NOT NULL DEFAULT 0, -- the end of the lease, or of the pause before a retry
    stage           TEXT,
    progress        DOUBLE PRECISION NOT NULL DEFAULT 0,
    outcome         TEXT,                      -- JSON: kind and score
    error           TEXT,                      -- JSON
    created_at      BIGINT NOT NULL,
    started_at      BIGINT,
    finished_at     BIGINT
);
CREATE INDEX jobs_unfinished ON jobs (sequence) WHERE finished_at IS NULL;
CREATE INDEX jobs_by_state ON jobs (state, sequence);
CREATE INDEX jobs_by_finish ON jobs (finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE job_labels (
    label TEXT NOT NULL,                       -- key=value
    job   TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    PRIMARY KEY (label, job)
);
CREATE INDEX job_labels_by_job ON job_labels (job);

-- A key is never used twice, so deleting a collected blob cannot hit a later upload of the same bytes.
CREATE TABLE blobs (
    key        TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    size       BIGINT NOT NULL,
    touched_at BIGINT NOT NULL
);

-- Blobs that the database has given up and the store may still hold.
CREATE TABLE trash (
    key TEXT PRIMARY KEY
);

CREATE TABLE job_files (
    job      TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    role     TEXT NOT NULL,                    -- input, binary or result
    position BIGINT NOT NULL,
    name     TEXT NOT NULL,
    blob     TEXT NOT NULL REFERENCES blobs (key),
    PRIMARY KEY (job, role, position)
);
CREATE INDEX job_files_by_blob ON job_files (blob);

CREATE TABLE binaries (
    build_id TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    blob     TEXT NOT NULL REFERENCES blobs (key),
    used_at  BIGINT NOT NULL
);
CREATE INDEX binaries_by_blob ON binaries (blob);
