//! Jobs that plan for a linked target, with their own profile or another job's.

use crate::support::*;

const PROFILE: &str = "profdata22-v4.memprofdata";

#[test]
fn a_borrowed_profile_plans_as_an_uploaded_one_does() {
    let site = Site::local();
    let server = site.serve("");
    let lender = server.submit_fixtures("cold_lifetime=1&max_clones=1&label=a=b", &[PROFILE]);
    server.succeeded(&lender);

    let direct = server.submit_fixtures(
        &format!("target={TARGET}&cold_lifetime=1"),
        &[PROFILE, TARGET],
    );
    let query = format!("target={TARGET}&profile_job={lender}&max_clones=none");
    let borrower = server.submit_fixtures(&query, &[TARGET]);
    let (direct_job, job) = (server.succeeded(&direct), server.succeeded(&borrower));
    assert_eq!(job["options"], direct_job["options"]);
    assert_eq!(job["profile_job"], lender);
    assert!(direct_job["profile_job"].is_null());
    assert_eq!(server.list("label=a=b"), [lender]);

    assert!(
        job["score"]["function_clones"].as_u64().unwrap() > 1,
        "{job:#}"
    );
    for route in ["plan", "edits", "graph.dot", "contexts"] {
        assert_eq!(
            server.result(&borrower, route),
            server.result(&direct, route),
            "{route}"
        );
    }
}

#[test]
fn a_profile_that_cannot_be_borrowed_is_refused() {
    let site = Site::local();
    let server = site.serve("");
    let [lender, without_profile, failed] =
        [fixture(PROFILE), program(1, 1), b"?".into()].map(|file| {
            let id = server.submit("", file);
            server.finished(&id);
            id
        });
    let post = |query: String| {
        server
            .post(&format!("/v1/jobs?{query}"))
            .multipart(form(&[TARGET]))
    };
    post(format!("profile_job={lender}")).refused(400, "invalid_option");
    post(format!("target={TARGET}&profile_job=nobody")).refused(404, "job_not_found");
    post(format!("target={TARGET}&profile_job={failed}")).refused(409, "job_failed");

    let id = post(format!("target={TARGET}&profile_job={without_profile}")).accepted();
    assert_eq!(server.failed(&id)["code"], "no_profile");
    let id = server.submit_fixtures(
        &format!("target={TARGET}&profile_job={lender}"),
        &[TARGET, PROFILE],
    );
    assert_eq!(server.failed(&id)["code"], "mixed_inputs");
    server
        .get(&format!("/v1/jobs/{lender}/edits"))
        .refused(404, "wrong_job_kind");
}
