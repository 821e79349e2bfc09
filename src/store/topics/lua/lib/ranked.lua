-- Jobs with a priority or a key. Original clients could keep neither order, so these jobs wait where
-- they never look, and their hashes have no `topic`. One that has it was pushed again as a plain job.
-- Until it is taken, each has a record: topic, priority, key ('' for none), and when it is due or
-- joined its line (0 at the front).
local ranked, waiting = {}, lib.waiting
local hash, ranked_pool = prefix .. 'ranked_jobs', prefix .. 'ranked_pool'

local changed, pool_entries, pool_changes, lines = {}, {}, {}, {}
local last_place, earliest, is_behind = nil, math.huge, nil

-- The priority and key in a job's stored options; nothing when it has neither.
function ranked.rank_in(options)
  local readable, read = pcall(cjson.decode, options)
  if readable and type(read) == 'table' and (read.priority or read.key) then
    return tonumber(read.priority) or 0, type(read.key) == 'string' and read.key or ''
  end
end

function ranked.record_of(id)
  local record = changed[id]
  if record == nil then
    record = call('HGET', hash, id)
  end
  return record
end

function ranked.next_place()
  last_place = (last_place or tonumber(call('GET', prefix .. 'ranked_place')) or 0) + 1
  return last_place
end

-- Lines up a job that has no key, or has been given it.
function ranked.line_up(id, topic, priority, key, time)
  changed[id] = cmsgpack.pack(topic, priority, key, time)
  local line, place = lines[topic] or {}, time > 0 and ranked.next_place() % PLACES or 0
  lines[topic] = line
  line[#line + 1] = string.format('%d', place - priority * PLACES)
  line[#line + 1] = id
end

local function fall_due(id, topic, priority, key, time)
  if key == '' or lib.keys.claim(id, topic, key) then
    ranked.line_up(id, topic, priority, key, time)
  else
    changed[id] = cmsgpack.pack(topic, priority, key, time)
  end
end

-- Promotes one batch, once in a script. Returns true when more may be due.
function ranked.promote()
  if is_behind == nil then
    -- Asking whether there is a pool costs far less than searching it.
    local ids = call('EXISTS', ranked_pool) == 0 and {} or call('ZRANGEBYSCORE', ranked_pool, '-inf', now, 'LIMIT', '0', BATCH)
    is_behind = #ids == BATCH
    if ids[1] then
      call('ZREMRANGEBYRANK', ranked_pool, '0', #ids - 1)
      for i, record in ipairs(call('HMGET', hash, unpack(ids))) do
        local topic, priority, key, due = lib.records.ranked(record)
        if topic then
          pool_changes[topic] = (pool_changes[topic] or 0) - 1
          fall_due(ids[i], topic, priority, key, due)
        else
          lib.mending.salvage_ranked(ids[i])
        end
      end
    end
  end
  return is_behind
end

-- With no `due`, the job goes to the front of its priority.
function ranked.schedule(id, topic, priority, key, due)
  if not due then
    return fall_due(id, topic, priority, key, 0)
  end
  -- Jobs that fell due first go first.
  if due <= now and not ranked.promote() then
    return fall_due(id, topic, priority, key, waiting.tick(now))
  end
  due = waiting.tick(math.max(due, now))
  changed[id] = cmsgpack.pack(topic, priority, key, due)
  pool_entries[#pool_entries + 1] = due
  pool_entries[#pool_entries + 1] = id
  pool_changes[topic] = (pool_changes[topic] or 0) + 1
  earliest = math.min(earliest, due)
end

-- For a job that a consumer took from its line.
function ranked.forget(id)
  changed[id] = false
end

-- Takes a job out of wherever it waits. It gives up its key unless `keeps_key`. Returns its due time
-- if it was delayed.
function ranked.unlist(id, keeps_key)
  ranked.promote()
  ranked.commit()
  local topic, _, key, due = lib.records.ranked(ranked.record_of(id))
  local delayed = call('ZREM', ranked_pool, id) == 1
  if not topic then
    return lib.mending.salvage_ranked(id)
  elseif delayed then
    pool_changes[topic] = (pool_changes[topic] or 0) - 1
  else
    call('ZREM', prefix .. 'ranked:' .. topic, id)
  end
  changed[id] = false
  if key ~= '' then
    lib.keys.leave(id, topic, key, keeps_key)
  end
  return delayed and due
end

function ranked.delete(id, has_expired)
  proceed_when_full()
  if has_expired then
    add_to(prefix .. 'expired_counts', lib.records.ranked(ranked.record_of(id)) or '', 1)
  end
  return ranked.unlist(id, false)
end

-- The first job of a topic's highest priority, of its lowest, and of those that wait for their keys.
function ranked.first_ids(topic)
  local line = prefix .. 'ranked:' .. topic
  local last = tonumber(call('ZRANGE', line, '-1', '-1', 'WITHSCORES')[2])
  return {
    last and call('ZRANGE', line, '0', '0')[1],
    last and call('ZRANGEBYSCORE', line, math.abs(last) < math.huge and last - last % PLACES or last, '+inf', 'LIMIT', '0', '1')[1],
    (call('ZRANGE', prefix .. 'behind:' .. topic, '0', '0')[1]),
  }
end

function ranked.commit()
  if next(changed) == nil and not last_place then
    return
  end
  local written, deleted = {}, {}
  for id, record in pairs(changed) do
    if record then
      written[#written + 1] = id
      written[#written + 1] = record
    else
      deleted[#deleted + 1] = id
    end
  end
  if deleted[1] then
    call('HDEL', hash, unpack(deleted))
  end
  if written[1] then
    write('HSET', hash, written)
  end
  for topic, line in pairs(lines) do
    write('ZADD', prefix .. 'ranked:' .. topic, line)
    waiting.register({ topic })
    lib.idle.expect(topic, #line / 2)
  end
  if pool_entries[1] then
    write('ZADD', ranked_pool, pool_entries)
    lib.idle.set_alarm(earliest)
  end
  for topic, change in pairs(pool_changes) do
    add_to(prefix .. 'ranked_counts', topic, change)
  end
  if last_place then
    call('SET', prefix .. 'ranked_place', string.format('%d', last_place))
  end
  changed, pool_entries, pool_changes, lines, last_place = {}, {}, {}, {}, nil
end

return ranked
