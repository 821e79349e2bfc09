-- Ends holds as their holders ask.
-- Reads a count and that many ids. Then, for each run of like jobs: its length, their token, and
--   'delete' | 'release' due | 'retry' due error | 'bury' error
-- Returns, for each job, whether the token still held the job.
return function()
  if deleted_from then
    add_to(prefix .. 'reserved_counts', deleted_from, '-1')
    if may_wake then
      lib.idle.expect(deleted_from, 1)
    end
    return { true }
  end
  local count = tonumber(next_arg())
  local ids, holds, results, done, deleted = next_args(count), lib.holds, {}, {}, {}
  local current = call('HMGET', prefix .. 'holds', unpack(ids))
  local run_end, token, verb, due, reason = 0, nil, nil, nil, nil
  local unpacked, held_by, topic, body_key, key, capped, _
  for i = 1, count do
    if i > run_end then
      run_end, token, verb = run_end + next_arg(), next_arg(), next_arg()
      due = (verb == 'release' or verb == 'retry') and due_time(next_arg())
      reason = (verb == 'retry' or verb == 'bury') and next_arg()
    end
    local id, hold = ids[i], current[i]
    -- Jobs reserved together mostly have equal holds.
    if hold and hold ~= unpacked then
      unpacked, held_by, topic, _, _, body_key, _, _, key, capped = hold, lib.records.hold(hold)
    end
    results[i] = hold and held_by == token and not done[id]
    if not results[i] then
      lib.keys.stop_lingering(token .. id)
    elseif verb == 'delete' then
      holds.finish(id, topic, body_key, capped)
      deleted[topic] = (deleted[topic] or 0) + 1
      if key and key ~= '' then
        lib.keys.free(topic, key)
      end
    elseif verb == 'bury' then
      lib.returns.bury(id, hold, reason)
    else
      lib.returns.restore(id, hold, reason, due)
    end
    done[id] = done[id] or results[i]
  end
  holds.commit_ended()
  if rawget(lib, 'waiting') then
    lib.waiting.commit()
  end
  for deleted_from, jobs in pairs(deleted) do
    add_to_total('done:' .. deleted_from, jobs)
  end
  return results
end
