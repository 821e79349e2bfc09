-- The ends of a hold other than its holder's delete.
local returns, holds = {}, lib.holds

-- For a job that is removed or replaced while it runs.
function returns.drop(id, hold)
  local token, topic, _, _, body_key, _, _, key, capped = lib.records.hold(hold)
  if not token then
    return lib.mending.salvage_held(id)
  elseif key and key ~= '' then
    lib.keys.linger(token, id, topic, key, call('ZSCORE', prefix .. 'leases', id) or 0)
  end
  holds.finish(id, topic, body_key, capped)
end

-- Turns a held job back into a stored one, due at `due` or else first in line, unless an original
-- client has pushed the same id since. `failure` is the error of a failed run.
function returns.restore(id, hold, failure, due)
  local _, topic, attempts, failures, body_key, last_error, options, key, capped = lib.records.hold(hold)
  local bucket = buckets .. id
  local is_back = holds.finish(id, topic, body_key, capped, call('EXISTS', bucket) == 0 and bucket)
  if failure then
    add_to_total('failed:' .. topic, 1)
  end
  if not is_back then
    return key and lib.keys.free(topic, key)
  end
  call('HSET', bucket, 'attempts', attempts, 'failures', failures + (failure and 1 or 0), 'error', failure or last_error or '')
  if options and options ~= '' then
    call('HSET', bucket, 'options', options)
  end
  if key then
    return lib.ranked.schedule(id, topic, lib.ranked.rank_in(options) or 0, key, due)
  end
  call('HSET', bucket, 'topic', topic)
  if due then
    lib.waiting.schedule(id, topic, due)
  else
    lib.waiting.line_up(id, topic)
  end
end

function returns.bury(id, hold, reason)
  local token, topic, attempts, _, body_key, _, options, key, capped = lib.records.hold(hold)
  local name, letter = lib.letters.new(topic, id, token)
  if not holds.finish(id, topic, body_key, capped, letter) then
    return key and lib.keys.free(topic, key)
  end
  call('HSET', letter, 'id', id, 'attempts', attempts, 'error', reason)
  if options and options ~= '' then
    call('HSET', letter, 'options', options)
  end
  lib.letters.file(topic, id, name)
  add_to_total('failed:' .. topic, 1)
  if key then
    lib.keys.free(topic, key)
  end
end

-- Puts jobs whose lease ran out at the front of their lines. Returns true when more may be left.
function returns.reclaim()
  commit()
  local ids = call('ZRANGEBYSCORE', prefix .. 'leases', '-inf', milliseconds(now - 0.001), 'LIMIT', '0', '100')
  for i = #ids, 1, -1 do
    local hold = call('HGET', prefix .. 'holds', ids[i])
    if lib.records.hold(hold) then
      returns.restore(ids[i], hold, 'the lease ran out: the worker died, stalled or dropped the job')
    elseif hold or call('HEXISTS', prefix .. 'held_bodies', ids[i]) == 1 then
      lib.mending.salvage_held(ids[i])
    else
      lib.keys.stop_lingering(ids[i])
    end
  end
  holds.commit_ended()
  lib.waiting.enqueue('RPUSH')
  return #ids == 100
end

return returns
