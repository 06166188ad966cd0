-- A sweep is planned by a worker for as long as some request waits for it, and its result is kept with its job.

CREATE TABLE sweeps (
    key          TEXT PRIMARY KEY,          -- a hash of the release, the job and the query
    job          TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    query        TEXT NOT NULL,             -- JSON
    asked_at     BIGINT NOT NULL,
    wanted_until BIGINT NOT NULL,           -- each waiting request keeps moving it
    attempt      BIGINT NOT NULL DEFAULT 0,
    claimable_at BIGINT NOT NULL DEFAULT 0, -- the end of the lease
    result       TEXT,                      -- JSON, as it is served
    error        TEXT                       -- JSON; kept only until wanted_until
);
CREATE INDEX sweeps_by_job ON sweeps (job, asked_at);
CREATE INDEX sweeps_unfinished ON sweeps (asked_at) WHERE result IS NULL;
