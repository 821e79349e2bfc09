-- Defines `call`, which gets past foreign data in our keys: a script that failed half-way would
-- keep its earlier writes, and could lose a job. Needs `prefix`.
local try, type = redis.pcall, type
local call

-- An idle consumer passes it on to its application. See `damage_report`.
local function report(damage)
  redis.log(redis.LOG_WARNING, 'Delayer: ' .. damage)
  try('LPUSH', prefix .. 'damage', damage)
  try('LTRIM', prefix .. 'damage', '0', '99')
end

local function set_foreign_aside(key)
  local place = prefix .. 'foreign:' .. table.concat(redis.call('TIME'), '.') .. ':' .. key
  redis.call('RENAME', key, place)
  report('the key ' .. key .. ' had foreign or damaged data, which is now in ' .. place)
end

local function mend(error, command, key, ...)
  if string.find(error, 'WRONGTYPE', 1, true) then
    set_foreign_aside(key)
  elseif command == 'HINCRBY' and string.find(error, 'hash value', 1, true) then
    redis.call('HDEL', key, (...))
    report('a count in ' .. key .. ' was no number, and starts anew')
  end
  -- Any other error is raised here.
  return redis.call(command, key, ...)
end

call = function(...)
  local reply = try(...)
  if type(reply) == 'table' and reply.err then
    return mend(reply.err, ...)
  end
  return reply
end

-- The error for a call that has no job to hand out, or nil. Each damage is told once.
local function damage_report()
  local damage = call('RPOP', prefix .. 'damage')
  return damage and redis.error_reply('DAMAGE ' .. damage) or nil
end
