-- Defines `call`, which gets past foreign data in our keys: a script that failed half-way would
-- keep its earlier writes, and could lose a job. Needs `prefix`, and `mend_from`: a key that asks
-- for repairs, or nil.
local try, type = redis.pcall, type
local call, has_reported

-- A consumer that finds no job takes a report from the set, and gives it to its application as an
-- error. The key `foreign`, if any, is moved to where it does no harm.
local function report(damage, foreign)
  if foreign then
    local place = prefix .. 'foreign:' .. table.concat(redis.call('TIME'), '.') .. ':' .. foreign
    redis.call('RENAME', foreign, place)
    damage = damage .. '; what it held is now in ' .. place
  end
  has_reported = true
  redis.log(redis.LOG_WARNING, 'Delayer: ' .. damage)
  if call('SCARD', prefix .. 'damage') < 100 then
    try('SADD', prefix .. 'damage', damage)
  end
  if mend_from then
    try('SET', mend_from, '0')
  end
end

call = function(...)
  local reply = try(...)
  if type(reply) ~= 'table' or not reply.err then
    return reply
  end
  local command, key, field = ...
  if string.find(reply.err, 'WRONGTYPE') then
    report('the key ' .. key .. ' had foreign data', key)
  elseif command == 'HINCRBY' and (string.find(reply.err, 'hash value') or string.find(reply.err, 'overflow')) then
    redis.call('HDEL', key, field)
    report('a count in ' .. key .. ' was damaged, and starts anew')
  end
  -- Any other error is raised here.
  return redis.call(...)
end
