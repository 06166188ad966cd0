-- Which jobs count for their labels, and which links shipped. Jobs from before this have passed.

ALTER TABLE jobs ADD COLUMN verdict TEXT NOT NULL DEFAULT 'passed'; -- pending, passed, failed, trial or accepted
ALTER TABLE jobs ADD COLUMN shortfalls TEXT;                        -- JSON: a sentence for each gate that failed
ALTER TABLE jobs ADD COLUMN accepted_at BIGINT;
ALTER TABLE jobs ADD COLUMN shipped_at BIGINT;
ALTER TABLE jobs ADD COLUMN shipped_build_id TEXT;

-- A link used to delete its job unless it shipped.
UPDATE jobs SET shipped_at = finished_at
WHERE state = 'succeeded' AND id IN (SELECT job FROM job_files WHERE role = 'profile');

-- Labels that someone has looked up. Retention spares the jobs that they resolve to.
CREATE TABLE wanted_labels (
    label     TEXT PRIMARY KEY,
    wanted_at BIGINT NOT NULL
);

-- The executables that a job's recordings are of.
CREATE TABLE recorded_builds (
    build_id TEXT NOT NULL,
    job      TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    PRIMARY KEY (build_id, job)
);
CREATE INDEX recorded_builds_by_job ON recorded_builds (job);
