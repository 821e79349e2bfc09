-- Reads what scripts stored. Each function gives a record's fields, or nothing for one that is
-- missing or damaged.
local records = {}

local function is_count(value)
  return type(value) == 'number' and value >= 0 and value < 2 ^ 32 - 1 and value % 1 == 0
end

-- Damaged digits count as 0.
function records.count(digits)
  local count = tonumber(digits)
  return count and count >= 0 and count < 2 ^ 53 and math.floor(count) or 0
end

function records.attempts(digits)
  return is_count(tonumber(digits)) and tonumber(digits) or 0
end

function records.hold(packed)
  local read, token, topic, attempts, failures, body_key, last_error, options, key, capped = pcall(cmsgpack.unpack, packed)
  if read and type(token) == 'string' and type(topic) == 'string' and is_count(attempts) and is_count(failures)
    and type(body_key or last_error or '') == 'string' and type(options or '') == 'string' and type(key or '') == 'string' then
    return token, topic, attempts, failures, body_key, last_error, options, key, capped
  end
end

-- `types` has the initial of each field's type.
function records.read(types, packed)
  local fields = { pcall(cmsgpack.unpack, packed) }
  for i = 1, #types do
    if not fields[1] or string.byte(type(fields[i + 1])) ~= string.byte(types, i) or fields[i + 1] == nil then
      return
    end
  end
  return unpack(fields, 2, #types + 1)
end

function records.ranked(packed)
  local read, topic, priority, key, time = pcall(cmsgpack.unpack, packed)
  if read and type(topic) == 'string' and type(priority) == 'number' and type(key) == 'string' and type(time) == 'number' then
    return topic, priority, key, time
  end
end

return records
