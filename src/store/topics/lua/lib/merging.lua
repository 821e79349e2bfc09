-- Takes from a topic that may have ranked jobs: by priority, and at priority 0 by turns with plain
-- jobs, in the order in which they joined their lines.
-- `drain_plain(topic, limit, horizon)` is that of take.lua. Returns true when the call has to be repeated first.
return function(topic, limit, drain_plain)
  local ranked, taking, line = lib.ranked, lib.taking, prefix .. 'ranked:' .. topic
  -- The most urgent job may be among those that are due but not yet promoted.
  if ranked.promote() and call('HEXISTS', prefix .. 'ranked_counts', topic) == 1 then
    return true
  end
  local next_plain, more, read = 0, false, lib.records.ranked
  local function has_room()
    return #taking.ids < limit and not more and not taking.out_of_budget()
  end

  while has_room() do
    ranked.commit()
    local ids = call('ZRANGE', line, '0', math.min(limit - #taking.ids, BATCH - taking.looked_at) - 1)
    if not ids[1] then
      return (drain_plain(topic, limit))
    end
    local records, passed = call('HMGET', prefix .. 'ranked_jobs', unpack(ids)), 0
    local lowest = select(2, read(records[#ids])) or 0
    for i, record in ipairs(records) do
      local _, priority, key, time = read(record)
      local horizon = priority and (priority < 0 and math.huge or priority == 0 and time) or 0
      if horizon > next_plain then
        more, next_plain = drain_plain(topic, limit, horizon)
      end
      if not has_room() then
        break
      end
      passed, taking.looked_at = i, taking.looked_at + 1
      if not priority then
        lib.mending.salvage_ranked(ids[i])
      else
        ranked.forget(ids[i])
        local added = taking.add(ids[i], false, key)
        if not added and not topic_of(ids[i]) then
          add_to(prefix .. 'expired_counts', topic, 1)
        end
        -- The job that gets the key may be more urgent than the rest of these.
        if (not added or lease == 0) and (lib.keys.free(topic, key) or lowest) > lowest then
          break
        end
      end
    end
    if passed > 0 then
      call('ZREM', line, unpack(ids, 1, passed))
    end
  end
  return more
end
