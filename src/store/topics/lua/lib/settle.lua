-- Ends holds as their holders ask.
-- Reads a count and that many ids. Then, for each run of like jobs: its length, their token, and
--   'delete' | 'release' due | 'retry' due error | 'bury' error
-- Returns, for each job, whether the token still held the job.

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
  local ids = next_args(count)
  local current, done = call('HMGET', holds, unpack(ids)), {}
  local run_end, token, verb, due, reason = 0, nil, nil, nil, nil
  local unpacked, held_by, topic, body_key, _
  for i = 1, count do
    if i > run_end then
      run_end, token, verb = run_end + next_arg(), next_arg(), next_arg()
      due = (verb == 'release' or verb == 'retry') and next_due()
      reason = (verb == 'retry' or verb == 'bury') and next_arg()
    end
    local id, hold = ids[i], current[i]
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
