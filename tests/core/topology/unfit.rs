//! A server that cannot work says why on first use.

use std::io::{Read, Write};
use std::net::TcpListener;

use delayer_testkit::{RedisServer, free_port};

use super::*;

/// The URL of a server that has one answer to everything.
fn answering(answer: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            while matches!(client.read(&mut [0; 4096]), Ok(1..))
                && client.write_all(answer.as_bytes()).is_ok()
            {}
        }
    });
    url
}

#[test]
fn an_old_redis_and_a_web_server_are_named() {
    let old = answering("+PONG\r\n$22\r\nredis_version:4.0.14\r\n\r\n*1\r\n$6\r\nmaster\r\n");
    assert_says(&refusal(&old), "is version 4.0.14; Delayer needs 5.0 or later");
    assert_says(&refusal(&answering("HTTP/1.1 400 Bad Request\r\n\r\n")), "is it a Redis");
}

#[test]
fn a_redis_without_scripts_is_named_and_the_job_is_not_quoted() {
    for command in ["EVALSHA", "SCRIPT"] {
        let redis = RedisServer::start(&["--rename-command", command, ""]);
        let error = refusal(&redis.url());
        assert_says(&error, "does not let this user run Lua scripts");
        assert!(!error.contains("secret-job"), "{error}");
    }
}

#[test]
fn a_user_who_may_not_run_scripts_is_told() {
    let redis = RedisServer::start(&[]);
    redis.run::<()>(&["ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all", "-@scripting"]);
    assert_says(
        &refusal(&format!("{}?user=app&pass=secret", redis.url())),
        "does not let this user run Lua scripts",
    );
}

#[test]
fn a_server_of_another_kind_than_its_url_is_named() {
    let [redis, replica] = [(); 2].map(|()| RedisServer::start(&[]));
    replica.follow(&redis);
    let sentinel =
        RedisServer::start_sentinel(&format!("sentinel monitor jobs 127.0.0.1 {} 1\n", redis.port));
    let lone_node = RedisServer::start(&["--cluster-enabled", "yes"]);
    for (kind, port, path, cause) in [
        ("", replica.port, "", "is a replica, not the primary"),
        ("", sentinel.port, "", "is a sentinel; use a URL such as redis+sentinel://"),
        ("+cluster", sentinel.port, "", "is a sentinel"),
        ("+cluster", redis.port, "", "is not a node of a Cluster"),
        ("+cluster", lone_node.port, "", "has no slots assigned"),
        ("+cluster", free_port(), "", "cannot find the Cluster's primaries: cannot connect"),
        ("+sentinel", redis.port, "/jobs", "is not a sentinel"),
        ("+sentinel", sentinel.port, "/typo", "knows no primary by the name in the URL"),
        ("+sentinel", free_port(), "/jobs", "no sentinel names the primary: cannot connect"),
    ] {
        assert_says(&refusal(&format!("redis{kind}://127.0.0.1:{port}{path}")), cause);
    }
    assert_eq!(redis.run::<u64>(&["DBSIZE"]), 0);
}
