-- Lists jobs without changing them.
-- Arguments: a topic ('' for the delayed or reserved jobs of all), the state, two positions to start
--   from, and the most jobs to list. The second position is in the ranked pool.
-- Result: {jobs as lib/listing.lua has them, the positions to go on from or false}.
local topic, state, wanted = ARGV[1], ARGV[2], tonumber(ARGV[5])
local positions, listing = { tonumber(ARGV[3]), tonumber(ARGV[4]) }, lib.listing
local jobs, bytes = {}, 0

-- Passes an entry, and lists its job if it has one. Returns true while there is room for more.
local function pass(which, job)
  positions[which] = positions[which] + 1
  if job then
    jobs[#jobs + 1], bytes = job, bytes + #job[4]
  end
  return #jobs < wanted and bytes < 1048576
end

local function entries_of(index, start)
  return call('ZRANGE', index, start, start + BATCH - 1, 'WITHSCORES')
end

-- Each of these returns true when more may follow.
local function list_scored(index, describe)
  local entries = entries_of(index, positions[1])
  for i = 1, #entries, 2 do
    if not pass(1, describe(entries[i], topic, tonumber(entries[i + 1]))) then
      return i + 1 < #entries or #entries == 2 * BATCH
    end
  end
  return #entries == 2 * BATCH
end

-- Both pools, by due time.
local function list_delayed()
  local plain, ranked, i, j = entries_of(pool, positions[1]), entries_of(prefix .. 'ranked_pool', positions[2]), 1, 1
  local has_room = true
  while has_room and i < 2 * BATCH and j < 2 * BATCH and (plain[i] or ranked[j]) do
    local time = tonumber(plain[i + 1]) or math.huge
    if time <= (tonumber(ranked[j + 1]) or math.huge) and plain[i] then
      has_room, i = pass(1, listing.plain(plain[i], topic, time)), i + 2
    else
      has_room, j = pass(2, listing.ranked(ranked[j], topic)), j + 2
    end
  end
  return plain[i] ~= nil or ranked[j] ~= nil or i > 2 * BATCH or j > 2 * BATCH
end

-- Urgent jobs, plain ones, the other ranked ones, and then those that wait for their keys.
local function list_ready()
  local line, list, behind = prefix .. 'ranked:' .. topic, ready_lists .. topic, prefix .. 'behind:' .. topic
  local urgent, plain = call('ZCOUNT', line, '-inf', '(0'), call('LLEN', list)
  local in_line, start = plain + call('ZCARD', line), positions[1]
  if start >= urgent and start < urgent + plain then
    local ids = call('LRANGE', list, urgent - start - BATCH, urgent - start - 1)
    for i = #ids, 1, -1 do
      if not pass(1, not call('ZSCORE', pool, ids[i]) and listing.plain(ids[i], topic)) then
        break
      end
    end
  else
    local index, first, most = line, start < urgent and start or start - plain, start < urgent and urgent - start or BATCH
    if start >= in_line then
      index, first = behind, start - in_line
    end
    for _, id in ipairs(call('ZRANGE', index, first, first + math.min(most, BATCH) - 1)) do
      if not pass(1, listing.ranked(id, topic)) then
        break
      end
    end
  end
  return positions[1] < in_line + call('ZCARD', behind)
end

local more
if state == 'delayed' then
  more = list_delayed()
elseif state == 'ready' then
  more = list_ready()
elseif state == 'reserved' then
  more = list_scored(prefix .. 'leases', listing.held)
else
  more = list_scored(prefix .. 'dead:' .. topic, listing.dead)
end
return cmsgpack.pack({ jobs, more and positions })
