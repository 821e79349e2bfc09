-- Longer ready lists are not searched: LREM would hold Redis for too long.
local SEARCHABLE = 20000
local searched = 0

-- Deletes the job with this id and returns the state that it was in, or nil.
local function withdraw(id)
  local hold, topic, state = call('HGET', holds, id), topic_of(id), nil
  if hold then
    drop_hold(id, hold)
    commit_ended_holds()
    state = 'reserved'
  end
  if not topic then
    return state
  end
  call('UNLINK', buckets .. id)
  local due = call('ZSCORE', pool, id)
  if due then
    call('ZREM', pool, id)
    tally(topic, tonumber(due), -1)
    return 'delayed'
  end
  local length = tonumber(try('LLEN', ready_lists .. topic)) or 0
  if length > SEARCHABLE or searched > 5 * SEARCHABLE then
    -- The id stays in the list, where consumers skip it. This keeps the counts right.
    add_to(prefix .. 'withdrawn:' .. topic, id, 1)
    add_to(prefix .. 'withdrawn:' .. topic, '', 1)
  elseif length > 0 then
    searched = searched + length
    call('LREM', ready_lists .. topic, '1', id)
  end
  return 'ready'
end
