-- `lib.NAME` is what lib/NAME.lua returns. Each is built on first use, since building every function
-- at every call would cost as much as a call's commands.
local lib = {}
now = now or read_clock()

-- Redis checks only a script's first write against maxmemory, and lets any deletion pass.
local function proceed_when_full()
  call('DEL', prefix .. 'none')
end

-- The topic of a plain job; false when its hash has expired, is a ranked job's, or is no hash.
local function topic_of(id)
  local topic = try('HGET', buckets .. id, 'topic')
  return type(topic) == 'string' and topic
end

-- HSET or ZADD. Redis keeps a small hash or sorted set as a list, which it searches for each new
-- entry. For a large batch, one entry that is longer than any id ends that.
local function write(command, key, entries)
  if #entries < 64 then
    return call(command, key, unpack(entries))
  end
  local long, is_hash = string.rep('0000000000000000', 65), command == 'HSET'
  call(command, key, is_hash and long or '0', long, unpack(entries))
  call(is_hash and 'HDEL' or 'ZREM', key, long)
end

-- The pieces gather their changes, so that a batch costs a few commands. This writes them.
local function commit()
  if rawget(lib, 'holds') then
    lib.holds.commit()
  end
  if rawget(lib, 'ranked') then
    lib.ranked.commit()
  end
  if rawget(lib, 'waiting') then
    lib.waiting.commit()
  end
end

-- Last in a script, so that nobody is woken for a job that the script itself took.
local function conclude()
  commit()
  if rawget(lib, 'idle') then
    lib.idle.announce()
  end
end
