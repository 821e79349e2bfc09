//! The shortcuts in `lua/start/` repeat part of the general scripts. Each call here is made in each
//! situation twice, the second time with the shortcuts commented out, and must have the same effects.

use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use delayer::lifecycle::Step;
use delayer::redis::{Endpoint, Transport};
use delayer::store::{self, Settlement, Take};
use delayer::{Control, Due, Job, NewJob, Rate, Recurring, Schedule, Store};
use delayer_testkit::RedisServer;

use crate::support::*;

const NOW: Duration = Duration::ZERO;
const BOTH: &[&[u8]] = &[b"urgent", b"t"];

/// Commands, or what [`Scene::play`] knows. The calls below push `x`, and settle the job that is held.
const SITUATIONS: &[&str] = &[
    "SADD ready_topics t",
    "push a; push b",
    "push a; push b {\"tries\":2}; hold",
    "large a; large b; hold",
    "push a; hold; urgent b",
    "push x; push a; hold",
    "push x; hold; push a; HSET job_bucket:x topic t body x; RPUSH ready_queue:t x",
    "push a; push b; hold; lapse",
    "push a; push b; hold; lapse; hold; stale",
    "push a; HSET job_bucket:a attempts 2",
    "push a; push b; HSET job_bucket:a topic other",
    "push a; push b; PERSIST job_bucket:a; HSET job_bucket:a expires 1",
    "push a; push b; ZADD job_pool 9000000000.5 a",
    "push a; later b; ZADD job_pool 1.5 b",
    "push a; later b; HSET job_bucket:b topic urgent; ZADD job_pool 1.5 b",
    "later x; DEL job_bucket:x",
    "later a; timekeeper",
    "SADD ready_topics t; sleeper",
    "push a; push b {\"priority\":1}; push c {\"priority\":-1}",
    "push a {\"key\":\"k\"}; push b {\"key\":\"k\"}",
    "push a {\"key\":\"k\"}; hold",
    "push a {\"key\":\"k\"}; push b {\"key\":\"k\"}; push c {\"key\":\"l\"}; hold",
    "push a {\"key\":\"k\"}; push b {\"key\":\"k\"}; hold; urgent c; sleeper",
    "push a {\"key\":\"k\"}; hold; later b {\"key\":\"k\"}; ZADD ranked_pool 1.5 b; push c {\"key\":\"l\"}",
    "push a {\"key\":\"k\"}; push b {\"key\":\"k\"}; hold; later c {\"key\":\"l\"}; ZADD ranked_pool 1.5 c",
    "push a; later b {\"priority\":1}; ZADD ranked_pool 1.5 b",
    "push a {\"priority\":-1}; later b; ZADD job_pool 1.5 b",
    "push x {\"key\":\"k\"}; DEL job_bucket:x",
    "SADD ready_topics t; HSET key_owners 1:t:k gone",
    "push a; pause",
    "push a; push b; push c; rate; hold",
    "push a; push b; cap; hold; sleeper",
    "push a; push b; cap; hold; urgent c; sleeper",
    "push a {\"priority\":1}; recur; ZADD recurring 1 r",
    "urgent a; push b; rate; ZADD alarms 1 t; sleeper",
];

const CALLS: &[&str] = &[
    "push x",
    "later x",
    "large x",
    "push x {\"priority\":1}",
    "push x {\"key\":\"k\"}",
    "later x {\"key\":\"k\"}",
    "push x {\"unique\":600}",
    "again x",
    "batch; push z {\"key\":\"m\"}",
    "pop",
    "pop both",
    "hold",
    "hold both",
    "delete",
    "work",
    "work both",
    "release and hold",
];

/// A connection that can comment the shortcuts out of the scripts that pass through it.
struct Line {
    stream: Mutex<(TcpStream, HashMap<String, String>)>,
    has_shortcuts: bool,
}

impl Transport for Line {
    fn exchange(&self, commands: &[u8], count: usize) -> delayer::Result<Vec<u8>> {
        let (stream, hashes) = &mut *self.stream.lock().unwrap();
        let mut commands = commands.to_vec();
        if !self.has_shortcuts && commands.starts_with(b"*3\r\n$6\r\nSCRIPT") {
            let loader = String::from_utf8(commands).unwrap();
            let edited =
                loader.replace("\nrepeat\n", "\n--[==[\n").replace("\nuntil true\n", "\n]==]      \n");
            let hash =
                |loader: &str| redis::Script::new(loader.split("\r\n").nth(6).unwrap()).get_hash().to_owned();
            hashes.insert(hash(&loader), hash(&edited));
            commands = edited.into();
        } else if let Some(start) = memchr::memmem::find(&commands, b"EVALSHA\r\n$40\r\n") {
            let hash = &mut commands[start + 14..][..40];
            let edited = hashes.get(str::from_utf8(hash).unwrap());
            edited.inspect(|edited| hash.copy_from_slice(edited.as_bytes()));
        }
        stream.write_all(&commands).unwrap();
        let (mut replies, mut piece) = (Vec::new(), [0; 65_536]);
        loop {
            let length = stream.read(&mut piece).unwrap();
            replies.extend(&piece[..length]);
            if redis::parse_redis_value(&[format!("*{count}\r\n").as_bytes(), &replies].concat()).is_ok() {
                return Ok(replies);
            }
        }
    }
}

struct Scene {
    redis: RedisServer,
    store: Arc<dyn Store>,
    held: Vec<Job>,
    seen: Vec<String>,
}

impl Scene {
    fn new(has_shortcuts: bool) -> Self {
        let redis = RedisServer::start(&[]);
        let stream = Mutex::new((TcpStream::connect(("127.0.0.1", redis.port)).unwrap(), HashMap::new()));
        let store = store::open(Endpoint::over(Arc::new(Line { stream, has_shortcuts }))).unwrap();
        Self { redis, store, held: Vec::new(), seen: Vec::new() }
    }

    fn push(&mut self, jobs: &[NewJob<'_>]) {
        self.seen.push(format!("{:?}", self.store.push(jobs).unwrap()));
    }

    fn note(&mut self, jobs: &[Job]) {
        let facts = |job: &Job| {
            let id = id_of(job).split('@').next().unwrap().to_owned();
            format!("{id} {:?} {} {} {:?}", job.topic, job.body.len(), job.attempts, job.options.key)
        };
        self.seen.extend(jobs.iter().map(facts));
    }

    fn hold(&mut self, topics: &[&[u8]], step: Option<Step>) {
        let finished = step.as_ref().and_then(|step| Some((self.held.pop()?, step)));
        let finished: Vec<_> = finished.iter().map(|(job, step)| Settlement { job, step }).collect();
        let jobs = self.store.reserve(Take::now(topics, 1), LONG, &finished).unwrap();
        self.note(&jobs);
        self.held.extend(jobs);
    }

    fn play(&mut self, action: &str) {
        let words: Vec<_> = action.split(' ').collect();
        let topics = if words.contains(&"both") { BOTH } else { TOPIC };
        let control = |change| _ = self.store.control(b"t", &[change]).unwrap();
        let lua = |script| self.redis.run::<()>(&["EVAL", script, "0"]);
        match words[..] {
            [kind @ ("push" | "later" | "large" | "urgent" | "again"), id, ref json @ ..] => {
                let (options, large) = (options(json.first().unwrap_or(&"{}")), "x".repeat(20_000));
                let plain = job(
                    id,
                    if kind == "large" { &large } else { id },
                    if kind == "later" { LONG } else { NOW },
                );
                let topic = if kind == "urgent" { BOTH[0] } else { plain.topic };
                self.push(&[NewJob {
                    options: &options,
                    topic,
                    attempts: (kind == "again").into(),
                    ..plain
                }]);
            }
            ["batch"] => self.push(&[job("w", "w", NOW), job("x", "x", NOW), job("y", "y", NOW)]),
            ["pop", ..] => self.note(&self.store.pop(Take::now(topics, 1)).unwrap()),
            ["hold", ..] => self.hold(topics, None),
            ["work", ..] => self.hold(topics, Some(Step::Delete)),
            ["release", ..] => self.hold(topics, Some(Step::Release(Due::After(LONG)))),
            ["delete"] => {
                let deletion = self.held.last().map(|job| Settlement { job, step: &Step::Delete });
                self.seen.push(format!("{:?}", self.store.settle(deletion.as_slice()).unwrap()));
            }
            ["stale"] => drop(self.held.pop()),
            ["lapse"] => lua(
                "redis.call('ZADD', 'delayer:leases', 1, redis.call('ZRANGE', 'delayer:leases', 0, 0)[1])",
            ),
            ["timekeeper"] => lua("redis.call('SET', 'delayer:timekeeper', cmsgpack.pack('sleeper', 9e9))"),
            ["sleeper"] => ["ZADD idle 9e9 sleeper", "ZADD idle:t 9e9 sleeper"]
                .into_iter()
                .for_each(|action| self.play(action)),
            ["pause"] => control(Control::Paused(true)),
            ["rate"] => control(Control::Rate(Some(Rate { jobs: 1, per: LONG }))),
            ["cap"] => control(Control::Concurrency(Some(1))),
            ["recur"] => {
                _ = self.store.set_recurring(&Recurring::new("r", Schedule::Every(LONG), b"t", b"r")).unwrap()
            }
            [command, key, ref rest @ ..] => {
                self.redis.run(&[&[command, &format!("delayer:{key}")], rest].concat())
            }
            _ => unreachable!("{action}"),
        }
    }

    /// What the actions gave, what they stored, and then the order in which all jobs come out.
    fn effects(&mut self, actions: &str) -> Vec<String> {
        self.redis.run::<()>(&["FLUSHALL"]);
        self.held.clear();
        actions.split("; ").for_each(|action| self.play(action));
        for key in ["unique:x", "mend_from", "wake:sleeper"] {
            self.seen.push(format!("{key} {}", self.redis.run::<u8>(&["EXISTS", &format!("delayer:{key}")])));
        }
        for key in
            ["delayed_counts", "ranked_counts", "reserved_counts", "expired_counts", "totals", "key_owners"]
        {
            let fields: BTreeMap<String, String> = self.redis.run(&["HGETALL", &format!("delayer:{key}")]);
            self.seen.push(format!("{key} {fields:?}"));
        }
        self.seen.push(format!("{}", self.redis.run::<u8>(&["HEXISTS", "delayer:recurring:r", "last"])));
        let mut topics = self.store.topics().unwrap();
        topics.sort();
        topics.dedup();
        self.seen.push(format!("{topics:?}"));
        while !self.held.is_empty() {
            self.play("delete");
            self.held.pop();
        }
        self.store.control(b"t", &[Control::Paused(false), Control::Rate(None)]).unwrap();
        match self.store.pop(Take::now(BOTH, 99)) {
            Ok(jobs) => self.note(&jobs),
            Err(damage) => self.seen.push(format!("{:?}", damage.kind())),
        }
        self.seen.push(format!("{:?}", self.store.counts(BOTH).unwrap()));
        std::mem::take(&mut self.seen)
    }
}

#[test]
fn shortcuts_do_what_the_general_scripts_do() {
    let (mut short, mut general) = (Scene::new(true), Scene::new(false));
    for (situation, call) in
        SITUATIONS.iter().flat_map(|situation| CALLS.iter().map(move |call| (situation, call)))
    {
        let actions = format!("{situation}; {call}");
        assert_eq!(short.effects(&actions), general.effects(&actions), "{actions}");
    }
    // Only take_one.lua reads the end of a list in this way, so the two did run different scripts.
    assert!(calls(&short.redis, "rpop") > 2 * calls(&general.redis, "rpop"));
}
