-- Writes new jobs.
local storing = {}

function storing.terms(evicts, due, lifetime, attempts, unique, options, staged, priority, key)
  options = options ~= '' and options
  return {
    evicts = evicts, due = due, expiry = lifetime > 0 and milliseconds(due + lifetime), unique = unique,
    options = options, priority = priority, key = key, staged = staged,
    -- Consumers read the rest of a job's hash only when it has this field.
    attempts = (options or (attempts or 0) > 0) and string.format('%d', attempts),
  }
end

local function is_live(id, bucket)
  return call('HEXISTS', prefix .. 'holds', id) == 1
    or call('EXISTS', bucket) == 1 and not lib.lifetimes.expire_if_past(bucket, try('HGET', bucket, 'expires'))
end

local function is_repeat(id, bucket, window, taken)
  return taken and is_live(id, bucket)
    or window > 0 and not call('SET', prefix .. 'unique:' .. id, '1', 'NX', 'PX', milliseconds(window))
end

local function write(bucket, topic, body, terms)
  local fields = { 'topic', not terms.priority and topic, 'body', not terms.staged and body, 'attempts', terms.attempts, 'options', terms.options or false }
  local count = 0
  for i = 1, #fields, 2 do
    if fields[i + 1] then
      fields[count + 1], fields[count + 2], count = fields[i], fields[i + 1], count + 2
    end
  end
  call('HSET', bucket, unpack(fields, 1, count))
end

-- `taken` is false when no job can have the id. Returns the job's result in push.lua.
function storing.push(id, bucket, topic, body, terms, taken)
  if terms.unique and is_repeat(id, bucket, terms.unique, taken) then
    return 2
  end
  -- A ranked job that expired keeps its place until a consumer reaches it.
  local replaced = (taken or terms.priority and lib.ranked.record_of(id)) and lib.withdraw.delete(id)

  if terms.staged then
    call('RENAME', body, bucket)
    call('PERSIST', bucket)
  end
  if terms.attempts or terms.staged then
    write(bucket, topic, body, terms)
  else
    call('HSET', bucket, 'topic', topic, 'body', body)
  end
  if terms.expiry and terms.evicts then
    call('HSET', bucket, 'expires', terms.expiry)
  elseif terms.expiry then
    call('PEXPIREAT', bucket, terms.expiry)
  end

  if terms.priority then
    lib.ranked.schedule(id, topic, terms.priority, terms.key, terms.due)
  else
    lib.waiting.schedule(id, topic, terms.due)
  end
  return replaced == 'delayed' and 1 or 0
end

return storing
