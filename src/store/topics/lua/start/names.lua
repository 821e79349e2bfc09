-- What every script of this store starts with. KEYS[1] is the pool; all other keys share its prefix.
local call, try = redis.call, redis.pcall
local pool = KEYS[1]
local prefix = string.sub(pool, 1, -9)
local buckets, ready_lists = prefix .. 'job_bucket:', prefix .. 'ready_queue:'
local mend_from = prefix .. 'mend_from'
-- Read once: by a shortcut that needs it, or else by start/helpers.lua.
local now

-- Entries that one script looks at: about a millisecond of work for each step of a job's life.
local BATCH = 250
-- Lua hashes every byte of a string, so a caller fetches larger bodies itself.
local LARGE_BODY = 16384
-- One in this many jobs of a ready list notes when it fell due, which tells the list's age.
local DATED = 32
-- A score in a topic's ranked line is a place, less this much for each step of priority.
local PLACES = 2 ^ 37

local function milliseconds(seconds)
  return string.format('%d', math.ceil(seconds * 1000))
end

-- The length keeps topic "a:b" apart from topic "a".
local function key_name(topic, key)
  return string.format('%d:', #topic) .. topic .. ':' .. key
end
