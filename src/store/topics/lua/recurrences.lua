-- Reads recurring jobs. Times are Unix milliseconds.
-- Arguments and result:
--   'due': {now, {name, schedule, time, unique} for some that are due}
--   'list' cursor [the only name]: {the next cursor, {name, schedule, time or false, topic, body, lifetime, unique, options} for some}
local times, rows = prefix .. 'recurring', {}
if ARGV[1] == 'due' then
  local entries = call('ZRANGEBYSCORE', times, '-inf', now * 1000, 'WITHSCORES', 'LIMIT', '0', '100')
  for i = 1, #entries, 2 do
    local job = try('HMGET', times .. ':' .. entries[i], 'schedule', 'unique')
    rows[#rows + 1] = { entries[i], job[1] or '', tonumber(entries[i + 1]), job[2] == '1' }
  end
  return cmsgpack.pack({ math.floor(now * 1000), rows })
end

local score = ARGV[3] and call('ZSCORE', times, ARGV[3])
local page = ARGV[3] and { '0', score and { ARGV[3], score } or {} } or call('ZSCAN', times, ARGV[2], 'COUNT', '100')
for i = 1, #page[2], 2 do
  local name, time = page[2][i], tonumber(page[2][i + 1])
  local job = try('HMGET', times .. ':' .. name, 'schedule', 'topic', 'body', 'lifetime', 'unique', 'options')
  rows[#rows + 1] = {
    name, job[1] or '', time < math.huge and time, job[2] or '', job[3] or '', tonumber(job[4]) or 0, job[5] == '1', job[6] or '',
  }
end
return cmsgpack.pack({ page[1], rows })
