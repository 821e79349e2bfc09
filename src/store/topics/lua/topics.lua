-- Lists a batch of topics from one of the keys that name them.
-- Arguments: that key's number, and a cursor.
-- Result: {topics, the next number or false, the next cursor}.
local SETS = { 'ready_topics', 'dead_topics' }
local HASHES = { 'delayed_counts', 'ranked_counts', 'reserved_counts', 'controls', 'totals' }
local source = tonumber(ARGV[1])
local set, hash = SETS[source], HASHES[source - #SETS]
local page = call(set and 'SSCAN' or 'HSCAN', prefix .. (set or hash), ARGV[2], 'COUNT', 4 * BATCH)

local topics = {}
for i = 1, #page[2], set and 1 or 2 do
  local topic = hash == 'totals' and string.match(page[2][i], '^%l+:(.*)$') or page[2][i]
  local is_stale = set == 'ready_topics' and not lib.waiting.has_ready(topic)
  if topic ~= '' and not is_stale then
    topics[#topics + 1] = topic
  end
end
source = page[1] == '0' and source + 1 or source
return cmsgpack.pack({ topics, source <= #SETS + #HASHES and source, page[1] })
