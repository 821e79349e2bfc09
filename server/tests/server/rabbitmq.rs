use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::{Duration, Instant};

use delayer_testkit::eventually;
use lapin::types::{AMQPValue, FieldTable};
use serde_json::{Value, json};

use crate::support::{AWKWARD, Endpoint, Rabbit, Site};

#[test]
fn it_declares_what_is_missing_and_accepts_what_exists_on_any_broker() {
    let (rabbit, endpoint) = (Rabbit::shared(), Endpoint::start(|_| 200));
    let secure = format!("url = amqps://app:hunter2@localhost:{}/shop", rabbit.tls_port);
    let (plain, authority) = (rabbit.settings(), rabbit.authority());
    let site = Site::new(&format!(
        "{plain}[rabbitmq.tls]\n{secure}\nca_file = {}\n[rabbitmq.unknown]\n{secure}",
        authority.display()
    ));
    let mut arguments = FieldTable::default();
    arguments.insert("x-max-priority".into(), AMQPValue::LongInt(5));
    rabbit.declare("shop", "existing", arguments);
    rabbit.publish("shop", "", "existing", ["over TLS", ""]);
    site.queue(&format!("add missing status=1 routeKey=key callbackUrl={}", endpoint.url));
    site.queue(&format!("add existing status=1 broker=tls callbackUrl={}", endpoint.url));
    site.queue(&format!("add distrusted status=1 broker=unknown callbackUrl={}", endpoint.url));
    let server = site.serve();
    rabbit.until_consumed("missing");
    rabbit.publish("/", "main", "key", [AWKWARD]);
    assert_eq!(endpoint.bodies(3), BTreeSet::from(["".into(), "over TLS".into(), AWKWARD.into()]));
    server.until_error("distrusted", "certificate");
    assert!(!server.log().contains("hunter2"));
}

#[test]
fn a_failing_message_is_retried_behind_the_others_and_kept_with_its_reason() {
    let (rabbit, endpoint) = (Rabbit::shared(), Endpoint::start(|call| call.body.parse().unwrap_or(200)));
    let site = Site::new(&rabbit.settings());
    rabbit.declare("/", "failing", FieldTable::default());
    rabbit.publish("/", "", "failing", ["500", "good"]);
    site.queue(&format!(
        "add failing status=1 prefetchCount=1 maxTries=3 backoff=0.3 callbackUrl={}",
        endpoint.url
    ));
    let server = site.serve();
    server.until("failing", |report| report["dead"] == 1);
    let (body, properties) = rabbit.first("failing.dead");
    let reason = properties.headers().as_ref().unwrap().inner()["x-delayer-error"].as_long_string().unwrap();
    assert_eq!((&*body, &*reason.to_string()), ("500", "status 500: because"));
    let calls = endpoint.calls(4);
    let seen: Vec<_> =
        calls.iter().map(|call| format!("{} {}", call.body, call.headers["x-delayer-attempt"])).collect();
    assert_eq!(seen, ["500 1", "good 1", "500 2", "500 3"]);
    assert_eq!(calls[0].headers["x-delayer-id"], calls[3].headers["x-delayer-id"]);
    site.run(&["stop"]);
    assert_eq!(rabbit.inspect("failing"), Some((0, 0)));
}

#[test]
fn a_long_callback_keeps_its_connection_and_a_stop_waits_for_it() {
    let (rabbit, endpoint) = (Rabbit::shared(), Endpoint::start(|_| (sleep(Duration::from_secs(6)), 200).1));
    let site = Site::new(&format!("{}heartbeat = 2", rabbit.settings()));
    rabbit.declare("/", "long", FieldTable::default());
    rabbit.publish("/", "", "long", 0..8);
    site.queue(&format!("add long status=1 callbackUrl={}", endpoint.url));
    let _server = site.serve();
    endpoint.calls(1);
    site.run(&["stop"]);
    assert_eq!((endpoint.calls(1).len(), rabbit.inspect("long")), (1, Some((7, 0))));
}

#[test]
fn a_topic_gives_rabbitmq_delayed_messages() {
    let rabbit = Rabbit::shared();
    let site = Site::new(&rabbit.settings());
    rabbit.declare("/", "arrivals", FieldTable::default());
    site.queue("add later source=topic status=1 callbackUrl=exchange:/arrivals");
    site.queue("add lost source=topic status=1 maxTries=1 callbackUrl=exchange:unbound/key");
    let (_server, pushed, delay) = (site.serve(), Instant::now(), Duration::from_millis(700));
    site.push("later", "order-1", AWKWARD, delay);
    site.push_all("lost", ["x"]);
    let (body, properties) = rabbit.first("arrivals");
    assert!(pushed.elapsed() >= delay);
    assert_eq!((&*body, properties.message_id().as_ref().unwrap().as_str()), (AWKWARD, "order-1"));
    assert_eq!(site.dead_letters("lost", 1)["x"], "no queue is bound for the routing key");
}

#[test]
fn killing_the_server_and_the_broker_under_load_loses_nothing() {
    const MESSAGES: usize = 3000;
    let mut rabbit = Rabbit::start();
    // Every tenth fails once, so that retries are in flight too.
    let endpoint = Endpoint::start(|call| {
        sleep(Duration::from_millis(5));
        if call.body.ends_with('0') && call.headers["x-delayer-attempt"] == "1" { 500 } else { 200 }
    });
    let site = Site::new(&rabbit.settings());
    rabbit.declare("/", "load", FieldTable::default());
    rabbit.publish("/", "", "load", 0..MESSAGES);
    site.queue(&format!("add load status=1 minConsumerNum=4 backoff=0.2 callbackUrl={}", endpoint.url));
    let first = site.serve();
    endpoint.calls(500);
    drop(first);
    let server = site.serve();
    endpoint.calls(1200);
    rabbit.kill();
    server.until_error("load", "RabbitMQ");
    rabbit.launch();
    eventually("every message to succeed", || {
        let calls = endpoint.calls(0);
        let done =
            calls.iter().filter(|call| !call.body.ends_with('0') || call.headers["x-delayer-attempt"] != "1");
        sleep(Duration::from_millis(100));
        (done.map(|call| &call.body).collect::<BTreeSet<_>>().len() == MESSAGES).then_some(())
    });
}

/// An SMC app with our `index.php`, which is stopped when this is dropped.
struct SmcApp(Site);

impl SmcApp {
    fn new(rabbit: &Rabbit) -> Self {
        let site = Site::new("");
        site.write("delayer.conf", "[api]\nlisten = 127.0.0.1:0");
        site.write("index.php", include_str!("../../smc/index.php"));
        site.write("delayer.php", include_str!("../../smc/delayer.php"));
        site.write(
            "routes/callback/Message/send.php",
            r#"<?php return fn ($f) => file_put_contents('sent', "{$f['text']}\n");"#,
        );
        let redis = format!(
            "['host' => '127.0.0.1', 'port' => '{}', 'database' => 1, 'timeout' => 5]",
            site.redis.port
        );
        let global = "['logPath' => APP_ROOT . '/logs/smc', 'enableNotice' => false, 'baseApplication' => Unloaded::class]";
        site.write(
            "config/smc/globalConfig.php",
            &format!("<?php return ['redis' => {redis}, 'global' => {global}];"),
        );
        let connection = "'host' => '127.0.0.1', 'user' => 'app', 'pass' => 'hunter2', 'vhost' => '/', 'exchange' => 'smc'";
        let queues = format!(
            "<?php return ['connection' => [{connection}, 'port' => '{}'], 'queues' => []];",
            rabbit.port
        );
        site.write("config/smc/queueConfig.php", &queues);
        Self(site)
    }

    fn run(&self, action: &str, query: &str) -> Value {
        let mut command = self.0.command("php");
        command
            .args(["index.php", &format!("command/SmcServer/{action}")])
            .args(Some(query).filter(|it| !it.is_empty()));
        let output = command.output().unwrap();
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| json!(format!("{output:?}")))
    }
}

impl Drop for SmcApp {
    fn drop(&mut self) {
        self.run("manage", "command=stop");
    }
}

#[test]
fn smcs_command_lines_run_as_written() {
    let rabbit = Rabbit::shared();
    let (app, success) = (SmcApp::new(&rabbit), json!({"code": 0, "message": "success"}));
    let manage = |command| {
        let reply = app.run("manage", &format!("command={command}"));
        assert_eq!([&reply["code"], &reply["message"]], [&success["code"], &success["message"]], "{reply}");
        reply["data"].as_str().unwrap().split(',').next().unwrap().to_owned()
    };
    assert_eq!(["start", "start", "status"].map(manage), ["started", "already running", "running"]);
    let add = "queueName=send_email&minConsumerNum=3&maxConsumerNum=10&callbackUrl=callback/Message/send";
    assert_eq!([app.run("addQueue", add), app.run("addQueue", add)], [success.clone(), success.clone()]);
    let queue = json!({
        "queueName": "send_email", "routeKey": "send_email", "vhost": "/", "prefetchCount": 5, "minConsumerNum": "3",
        "maxConsumerNum": "10", "warningNum": 1000, "callbackUrl": "callback/Message/send", "status": 0,
    });
    assert_eq!(app.run("queueList", "")["data"], json!({"send_email": queue}));
    assert_eq!(app.run("start", "queueName=send_email"), success);
    rabbit.until_consumed("send_email");
    rabbit.publish("/", "smc", "send_email", [AWKWARD]);
    assert_eq!(app.0.lines("sent", 1)[0], serde_json::from_str::<Value>(AWKWARD).unwrap()["text"]);
    assert_eq!(manage("restart"), "started");
    for action in ["update", "stop", "deleteQueue"] {
        assert_eq!(app.run(action, "queueName=send_email"), success);
    }
    assert_eq!(app.run("start", "queueName=send_email")["message"], "queue not exist: send_email");
    assert_eq!(["stop", "status"].map(manage), ["stopped", "not running"]);
    assert!(app.0.read("logs/smc/access.log").contains("send_email: starting"));

    let in_front = ["index.php", "command/SmcServer/manage", "command=start&daemon=0"];
    let mut server = app.0.serve_with(app.0.command("php").args(in_front));
    assert_eq!(manage("stop"), "stopped");
    assert!(server.process.0.wait().unwrap().success());
}
