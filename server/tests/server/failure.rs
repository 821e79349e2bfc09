use std::net::TcpListener;
use std::time::Duration;

use delayer_testkit::{eventually, free_port};

use crate::support::{Endpoint, Site};

#[test]
fn a_failing_job_backs_off_behind_the_others_and_dies_with_its_reason() {
    let (site, endpoint) = (Site::new(""), Endpoint::start(|call| call.body.parse().unwrap_or(200)));
    site.queue(&format!(
        "add q source=topic status=1 maxTries=3 backoff=0.5 callbackUrl={}/in",
        endpoint.url
    ));
    site.push_all("q", ["500", "302", "good"]);
    let _server = site.serve();
    let dead = site.dead_letters("q", 2);
    assert_eq!([&dead["500"], &dead["302"]], ["status 500: because", "status 302: because"]);
    let calls = endpoint.calls(7);
    let attempts =
        calls.iter().filter(|call| call.body == "500").map(|call| &call.headers["x-delayer-attempt"]);
    assert_eq!(attempts.collect::<Vec<_>>(), ["1", "2", "3"]);
    assert_eq!((calls.len(), &*calls[2].body), (7, "good"));
    assert!(calls.iter().all(|call| call.path == "/in"), "a redirect was followed");
}

#[test]
fn an_endpoint_that_is_down_uses_no_tries() {
    let (site, port) = (Site::new(""), free_port());
    site.queue(&format!("add q source=topic status=1 maxTries=1 callbackUrl=http://127.0.0.1:{port}"));
    site.push_all("q", 0..100);
    let server = site.serve();
    server.until_error("q", "Connection refused");
    let endpoint = Endpoint::listen(port, None, |_| 200);
    endpoint.bodies(100);
    assert_eq!(server.until("q", |report| report["error"].is_null())["dead"], 0);
}

#[test]
fn an_endpoint_that_fails_everything_is_only_probed() {
    for status in [500, 503] {
        let (site, endpoint) = (Site::new(""), Endpoint::start(move |_| status));
        site.queue(&format!("add q source=topic status=1 maxConsumerNum=4 callbackUrl={}", endpoint.url));
        site.push_all("q", 0..1000);
        let server = site.serve();
        server.until_error("q", &format!("status {status}"));
        std::thread::sleep(Duration::from_millis(500));
        assert!(endpoint.calls(0).len() < 60);
    }
}

#[test]
fn a_damaged_entry_of_the_saved_queues_is_reported_and_stops_no_other() {
    let (site, endpoint) = (Site::new(""), Endpoint::start(|_| 200));
    let good = serde_json::json!({"source": "topic", "status": 1, "callbackUrl": endpoint.url});
    site.redis.run::<()>(&["SET", "queue.config", &format!(r#"{{"bad":[5],"q":{good}}}"#)]);
    site.push_all("q", ["job"]);
    let server = site.serve();
    endpoint.calls(1);
    server.until_error("bad", "callbackUrl is missing");
    site.queue("delete bad");
}

#[test]
fn consumers_resume_after_redis_restarts() {
    let (mut site, endpoint) = (Site::new(""), Endpoint::start(|_| 200));
    site.queue(&format!("add q source=topic status=1 callbackUrl={}", endpoint.url));
    site.push_all("q", ["before"]);
    let server = site.serve();
    endpoint.calls(1);
    site.redis.kill();
    eventually("the outage", || server.log().contains("q: connection").then_some(()));
    site.redis.restart();
    site.push_all("q", ["after"]);
    assert!(endpoint.bodies(2).contains("after"));
    site.queue("stop q");
    server.until("q", |report| report.is_null());
}

#[test]
fn the_status_gives_the_current_cause_of_an_outage() {
    let (site, port) = (Site::new(""), free_port());
    site.queue(&format!("add q source=topic status=1 callbackUrl=http://127.0.0.1:{port}"));
    site.push_all("q", 0..100);
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    site.configure(&format!("[rabbitmq]\nurl = amqp://{}\ntimeout = 0.2", broker.local_addr().unwrap()));
    site.queue(&format!("add r status=1 callbackUrl=http://127.0.0.1:{port}"));
    let server = site.serve();
    server.until_error("q", "Connection refused");
    server.until_error("r", "did not answer");
    let _endpoint = Endpoint::listen(port, None, |_| 503);
    drop(broker);
    server.until_error("q", "status 503");
    server.until_error("r", "Connection refused");
}
