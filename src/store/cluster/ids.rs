//! Which shard has an id. No index says so, since none could change in one step with the job: every
//! shard is asked, by plain commands, in one round trip.

use redis::{Cmd, Value};

use super::{Cluster, Shard, picked};
use crate::store::Store;
use crate::store::topics::Topics;
use crate::{Found, Result, State};

/// Ids in one round trip.
pub(super) const BATCH: usize = 500;

/// An id to look for.
#[derive(Clone, Copy)]
pub(super) struct Sought<'a> {
    pub id: &'a [u8],
    /// Whether its unique window counts, as its waiting or reserved job does.
    pub or_window: bool,
}

impl Sought<'_> {
    fn keys(&self, shard: &Shard) -> impl Iterator<Item = Vec<u8>> {
        ["job_bucket:"]
            .into_iter()
            .chain(self.or_window.then_some("unique:"))
            .map(|family| shard.key(family, self.id))
    }
}

/// For each of `shards`, the positions of the ids that it has.
pub(super) fn locate(cluster: &Cluster, shards: &[&Shard], sought: &[Sought<'_>]) -> Result<Vec<Vec<usize>>> {
    let ids: Vec<_> = sought.iter().map(|sought| sought.id).collect();
    let mut commands = Vec::with_capacity(3 * shards.len());
    for shard in shards {
        // A job goes from its hash to a hold and back at any time, so the holds are read before and after.
        let held = redis::cmd("HMGET").arg(shard.key("holds", b"")).arg(&ids).clone();
        let stored = Cmd::exists(sought.iter().flat_map(|sought| sought.keys(shard)).collect::<Vec<_>>());
        commands.extend([held.clone(), stored, held].map(|command| (shard.slot, command)));
    }
    let replies = cluster.pool.scatter(&commands)?;
    let in_shard = |(shard, replies): (&&Shard, &[Option<Value>])| {
        let mut found = match replies[1] {
            Some(Value::Int(0)) => Vec::new(),
            Some(_) if sought.len() == 1 => vec![0],
            _ => one_by_one(cluster, shard, sought)?,
        };
        for holds in [&replies[0], &replies[2]].into_iter().flatten().filter_map(Value::as_sequence) {
            found.extend((0..holds.len()).filter(|position| holds[*position] != Value::Nil));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    };
    shards.iter().zip(replies.chunks(3)).map(in_shard).collect()
}

/// For when a count of keys does not say which they are, or they are on two nodes.
fn one_by_one(cluster: &Cluster, shard: &Shard, sought: &[Sought<'_>]) -> Result<Vec<usize>> {
    let (mut positions, mut commands) = (Vec::new(), Vec::new());
    for (position, sought) in sought.iter().enumerate() {
        // A job that was counted may be held by now.
        for command in
            sought.keys(shard).map(Cmd::exists).chain([Cmd::hexists(shard.key("holds", b""), sought.id)])
        {
            positions.push(position);
            commands.push((shard.slot, command));
        }
    }
    let replies = positions.into_iter().zip(cluster.pool.scatter(&commands)?);
    Ok(replies.filter(|(_, reply)| *reply == Some(Value::Int(1))).map(|(position, _)| position).collect())
}

/// Makes a change to jobs and unique windows wherever they are. True for an id where any shard says so.
pub(super) fn change(
    cluster: &Cluster,
    ids: &[&[u8]],
    call: impl Fn(&Topics, &[&[u8]]) -> Result<Vec<bool>>,
) -> Result<Vec<bool>> {
    let (shards, mut results) = (cluster.shards.iter().collect::<Vec<_>>(), vec![false; ids.len()]);
    for (ids, results) in ids.chunks(BATCH).zip(results.chunks_mut(BATCH)) {
        let sought: Vec<_> = ids.iter().map(|id| Sought { id, or_window: true }).collect();
        for (shard, positions) in shards.iter().zip(locate(cluster, &shards, &sought)?) {
            if !positions.is_empty() {
                for (position, changed) in positions.iter().zip(call(&shard.store, &picked(ids, &positions))?)
                {
                    results[*position] |= changed;
                }
            }
        }
    }
    Ok(results)
}

pub(super) fn find(cluster: &Cluster, topic: &[u8], id: &[u8]) -> Result<Option<Found>> {
    let shards: Vec<_> = cluster.shards.iter().collect();
    for (shard, positions) in shards.iter().zip(locate(cluster, &shards, &[Sought { id, or_window: false }])?)
    {
        if !positions.is_empty()
            && let Some(found) = shard.store.find(topic, id)?
        {
            return Ok(Some(found));
        }
    }
    let letters = cluster.gather(|store| Ok(store.find(topic, id)?.into_iter().collect()))?;
    Ok(letters.into_iter().max_by_key(|found: &Found| (found.state != State::Dead, found.job.time)))
}
