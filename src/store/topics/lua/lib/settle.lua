-- Ends holds as their holders ask.
-- Reads a count, that many ids, then for each job its token and one of
--   'delete' | 'release' due | 'retry' due error | 'bury' error
-- Returns, for each, whether the token still held the job.

local function bury(id, hold, reason)
  local token, topic, attempts, _, body_key = cmsgpack.unpack(hold)
  -- An id can die more than once, and no letter may overwrite another.
  local name = call('EXISTS', letter_key(topic, id)) == 0 and id or id .. '#' .. token
  local letter = letter_key(topic, name)
  end_hold(id, topic, body_key, letter)
  call('HSET', letter, 'id', id, 'attempts', attempts, 'error', reason)
  call('ZADD', prefix .. 'dead:' .. topic, now + #ended * TICK, name)
end

local function settle()
  local count, results = tonumber(next_arg()), {}
  if count == 0 then
    return results
  end
  local ids = {}
  for i = 1, count do
    ids[i] = next_arg()
  end
  local current, done = call('HMGET', holds, unpack(ids)), {}
  local unpacked, held_by, topic, body_key, _
  for i, id in ipairs(ids) do
    local hold, token, verb = current[i], next_arg(), next_arg()
    local due = (verb == 'release' or verb == 'retry') and next_due()
    local reason = (verb == 'retry' or verb == 'bury') and next_arg()
    -- Jobs reserved together mostly have equal holds.
    if hold and hold ~= unpacked then
      unpacked, held_by, topic, _, _, body_key = hold, cmsgpack.unpack(hold)
    end
    results[i] = hold and held_by == token and not done[id]
    if results[i] then
      done[id] = true
      if verb == 'delete' then
        end_hold(id, topic, body_key)
      elseif verb == 'bury' then
        bury(id, hold, reason)
      elseif restore(id, hold, reason) then
        schedule(id, topic, due)
      end
    end
  end
  commit_ended_holds()
  commit_waiting()
  return results
end
