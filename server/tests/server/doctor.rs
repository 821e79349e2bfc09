use delayer_testkit::free_port;
use serde_json::Value;

use crate::support::{Endpoint, Site};

/// Stands in for a PHP that loads the extension.
const PHP: &str = "[php]\ncommand = php -n answer.php\n";
const ANSWER: &str =
    concat!(r#"<?php echo "\n", json_encode([PHP_VERSION, '"#, env!("CARGO_PKG_VERSION"), "', 'php.ini']);");

/// The exit code, and each finding that is not ok as its level, subject and detail.
fn problems(site: &Site) -> (i32, Vec<String>) {
    let (code, mut findings, _) = site.json_with("doctor", "");
    findings.retain(|finding| finding["level"] != "ok");
    assert!(findings.iter().all(|finding| finding["advice"] != ""));
    let line = |finding: &Value| {
        ["level", "subject", "detail"].map(|field| finding[field].as_str().unwrap()).join(" ")
    };
    (code, findings.iter().map(line).collect())
}

#[test]
fn a_sound_setup_passes_and_a_risky_one_warns() {
    let site = Site::new(PHP);
    site.write("answer.php", ANSWER);
    assert_eq!(problems(&site), (0, Vec::new()));
    site.redis.run::<()>(&["CONFIG", "SET", "appendonly", "no"]);
    site.configure("[php]\ncommand = php -n");
    let (code, found) = problems(&site);
    assert_eq!((code, found.len(), &*found[0]), (4, 2, "warning Redis aof_enabled: 0"));
    assert!(found[1].starts_with("warning PHP") && found[1].ends_with("no php.ini"), "{found:?}");
}

#[test]
fn it_names_what_loses_jobs_or_leaves_them_waiting() {
    let (site, endpoint) = (Site::new(PHP), Endpoint::start(|_| 200));
    site.write("answer.php", ANSWER);
    site.queue(&format!("add served source=topic status=1 callbackUrl={}", endpoint.url));
    let _server = site.serve();
    site.configure(&format!("{PHP}[rabbitmq]\nurl = amqp://app:hunter2@127.0.0.1:{}", free_port()));
    site.json("pause held");
    ["served", "deserted", "held"].into_iter().for_each(|topic| site.push_all(topic, ["a", "b"]));
    endpoint.calls(2);
    site.redis.run::<()>(&["RPUSH", "{queues:mail}", "{}"]);
    site.redis.run::<()>(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"]);
    site.redis.run::<()>(&["CONFIG", "SET", "maxmemory", "1gb"]);
    let (code, found) = problems(&site);
    let expected = [
        "failure Redis maxmemory_policy: allkeys-lru",
        "failure RabbitMQ cannot connect",
        "failure topics deserted (2)",
        "warning topics held (2)",
        "failure think mail (1)",
    ];
    assert!(
        found.len() == 5 && found.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
        "{found:?}"
    );
    assert!(
        code == 1 && !found.concat().contains("served") && !found.concat().contains("hunter2"),
        "{found:?}"
    );
}

#[test]
fn a_redis_that_hides_its_settings_or_is_away_is_said_to() {
    let mut site = Site::new(PHP);
    site.write("answer.php", ANSWER);
    site.redis.run::<()>(&["ACL", "SETUSER", "default", "-info"]);
    let (code, found) = problems(&site);
    assert!(code == 4 && found.len() == 1 && found[0].starts_with("warning Redis"), "{found:?}");
    site.redis.kill();
    let (code, found) = problems(&site);
    assert!(code == 1 && found[0].starts_with("failure topics"), "{found:?}");
}
