-- Takes jobs out of the places where they wait or are held.
local withdraw = {}

-- Longer ready lists are not searched: LREM would hold Redis for too long.
local SEARCHABLE = 20000
local searched = 0

-- For a plain job, with its score in the pool if it has one. Leaves its hash.
function withdraw.unlist(id, topic, due)
  if due then
    call('ZREM', pool, id)
    return lib.waiting.tally(topic, due, -1)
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
end

-- Deletes the job with this id and returns the state that it was in, or nil.
function withdraw.delete(id)
  local hold, topic, state = call('HGET', prefix .. 'holds', id), topic_of(id), nil
  if hold then
    proceed_when_full()
    lib.returns.drop(id, hold)
    lib.holds.commit_ended()
    state = 'reserved'
  end
  if topic then
    call('UNLINK', buckets .. id)
    local due = tonumber(call('ZSCORE', pool, id))
    withdraw.unlist(id, topic, due)
    state = due and 'delayed' or 'ready'
  end
  -- Besides a ranked job, this finds what is left of one that expired or that a plain job replaced.
  if (rawget(lib, 'ranked') and lib.ranked.record_of(id)) or call('HEXISTS', prefix .. 'ranked_jobs', id) == 1 then
    local stored = call('UNLINK', buckets .. id) == 1
    local due = lib.ranked.delete(id, not stored and not state)
    state = stored and (due and 'delayed' or 'ready') or state
  end
  return state
end

return withdraw
