-- Writes new jobs.
local storing = {}

function storing.terms(evicts, topic, due, lifetime, attempts, unique, options, staged)
  local terms = { evicts = evicts, topic = topic, due = due, expiry = lifetime > 0 and milliseconds(due + lifetime) }
  if attempts then
    terms.unique, terms.staged, terms.options = unique, staged, options ~= '' and options
    -- Consumers read the rest of a job's hash only when it has this field.
    terms.attempts = (attempts > 0 or terms.options) and string.format('%d', attempts)
    if terms.options then
      terms.priority, terms.key = lib.ranked.rank_in(options)
    end
  end
  return terms
end

local function is_live(id, bucket)
  return call('HEXISTS', prefix .. 'holds', id) == 1
    or call('EXISTS', bucket) == 1 and not lib.lifetimes.expire_if_past(bucket, try('HGET', bucket, 'expires'))
end

local function is_repeat(id, bucket, window, taken)
  return taken and is_live(id, bucket)
    or window > 0 and not call('SET', prefix .. 'unique:' .. id, '1', 'NX', 'PX', milliseconds(window))
end

-- `taken` is false when no job can have the id. Returns the job's result in push.lua.
function storing.push(id, bucket, body, terms, taken)
  if terms.unique and is_repeat(id, bucket, terms.unique, taken) then
    return 2
  end
  -- A ranked job that expired keeps its place until a consumer reaches it.
  local replaced = (taken or terms.priority and lib.ranked.record_of(id)) and lib.withdraw.delete(id)

  if terms.staged then
    call('RENAME', body, bucket)
    call('PERSIST', bucket)
    if not terms.priority then
      call('HSET', bucket, 'topic', terms.topic)
    end
  elseif not terms.priority then
    call('HSET', bucket, 'topic', terms.topic, 'body', body)
  else
    call('HSET', bucket, 'body', body)
  end
  if terms.options then
    call('HSET', bucket, 'attempts', terms.attempts, 'options', terms.options)
  elseif terms.attempts then
    call('HSET', bucket, 'attempts', terms.attempts)
  end
  if terms.expiry and terms.evicts then
    call('HSET', bucket, 'expires', terms.expiry)
  elseif terms.expiry then
    call('PEXPIREAT', bucket, terms.expiry)
  end

  if terms.priority then
    lib.ranked.schedule(id, terms.topic, terms.priority, terms.key, terms.due)
  else
    lib.waiting.schedule(id, terms.topic, terms.due)
  end
  return replaced == 'delayed' and 1 or 0
end

return storing
