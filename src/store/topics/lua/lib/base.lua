-- What every script of this store starts with. KEYS[1] is the pool; all other keys share its prefix.
local call, try = redis.call, redis.pcall
local pool = KEYS[1]
local prefix = string.sub(pool, 1, -9)
local buckets, ready_lists = prefix .. 'job_bucket:', prefix .. 'ready_queue:'

-- Entries that one script looks at: about a millisecond of work for each step of a job's life.
local BATCH = 250

local function milliseconds(seconds)
  return string.format('%d', math.ceil(seconds * 1000))
end

-- Redis checks only a script's first write against maxmemory, and lets any deletion pass.
local function proceed_when_full()
  call('DEL', prefix .. 'none')
end

-- The topic of a stored job; false when its hash has expired or something else has its key.
local function topic_of(id)
  local topic = try('HGET', buckets .. id, 'topic')
  return type(topic) == 'string' and topic
end

local function add_to(counts, field, amount)
  if amount ~= 0 and call('HINCRBY', counts, field, amount) == 0 then
    call('HDEL', counts, field)
  end
end

local function append(groups, name, value)
  local group = groups[name]
  if group then
    group[#group + 1] = value
  else
    groups[name] = { value }
  end
end
