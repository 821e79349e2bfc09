//! What is particular to the topics store.

mod cuts;
mod idle;
mod ids;
mod model;
mod original;
mod trouble;

use delayer::Queue;
use delayer_testkit::RedisServer;

fn start() -> (RedisServer, Queue) {
    let redis = RedisServer::start(&[]);
    let queue = crate::support::topics_at(redis.port);
    (redis, queue)
}
