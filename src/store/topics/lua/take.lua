-- Hands out due jobs, first settling finished ones so that a worker needs one round trip a job.
-- Arguments: in MessagePack, whether large bodies may be set aside, the most jobs to take, the lease in
--   seconds (0 hands them over for good), whether the caller was idle, whether it will wait if nothing is
--   due, and a count; that many topics' ready lists, the most urgent first; and, if any jobs are
--   finished, those of lib/settling.lua.
-- Result: {ids, bodies, {position, count} for each topic that gave some, details, whether to call again at once,
--   seconds to sleep or false, whether a recurring job is due}. Only a job that ran before, has options or has
--   a large body has a detail: {its position, attempts, failures, last error, key of a hash with the body, options}.
if ARGV[last_arg + 1] then
  lib.settling()
end

local taking, topics, lines = lib.taking, {}, nil
for place = FIRST_LIST, last_list do
  topics[#topics + 1] = string.sub(ARGV[place], #ready_lists + 1)
end
local ids, per_topic, more, has_rules, recurring_due = taking.ids, {}, false, false, false
if wanted > 0 then
  if call('ZCOUNT', prefix .. 'leases', '-inf', milliseconds(now - 0.001)) > 0 then
    more = lib.returns.reclaim()
  end
  -- All that plain jobs pay for the other features.
  has_rules = rawget(lib, 'ranked') ~= nil
    or call('EXISTS', prefix .. 'ranked_jobs', prefix .. 'controls', prefix .. 'alarms', prefix .. 'recurring',
      mend_from, prefix .. 'damage') > 0
end
local ranked_more = false
if has_rules then
  proceed_when_full()
  local cursor = call('GET', mend_from)
  ranked_more = cursor and lib.mending.step(cursor)
  ranked_more = lib.ranked.promote() or ranked_more
  ranked_more = lib.controls.ring_alarms() or ranked_more
  lib.ranked.commit()
  recurring_due = call('ZCOUNT', prefix .. 'recurring', '-inf', now * 1000) > 0
end

-- Promotes when the list runs out, once a call. Returns true when the pool may have more that is
-- due, and when the next plain job fell due, if it is after `horizon`.
local pool_more = nil
local function drain_plain(topic, limit, horizon)
  local later = taking.drain(topic, limit, horizon)
  if not later and pool_more == nil and #ids < limit and not taking.out_of_budget() then
    pool_more = lib.promote.plain()
    later = taking.drain(topic, limit, horizon)
  end
  return not later and pool_more, later or math.huge
end

local function next_with_jobs(position)
  if has_rules and not lines then
    lines = {}
    for i, topic in ipairs(topics) do
      lines[FIRST_LIST + i - 1] = prefix .. 'ranked:' .. topic
    end
  end
  return seek(FIRST_LIST + position - 1, lines) - FIRST_LIST + 1
end

local position = 1
while position <= #topics do
  local topic, first = topics[position], #ids + 1
  local allowed, rate, capped = wanted - #ids, 0, false
  if has_rules then
    allowed, rate, capped = lib.controls.allow(topic, allowed, lease > 0)
    more = allowed > 0 and lib.merging(topic, #ids + allowed, drain_plain) or more
  else
    drain_plain(topic, wanted)
  end
  if #ids >= first then
    taking.close(topic, first, capped)
    per_topic[#per_topic + 1] = { position, #ids - first + 1 }
    if rate > 0 then
      lib.controls.note_starts(topic, #ids - first + 1, rate)
    end
  end
  -- A topic that is held back promotes for the others all the same.
  if pool_more == nil and #ids < wanted and not taking.out_of_budget() then
    pool_more = lib.promote.plain()
  end
  more = #ids < wanted and (more or pool_more or ranked_more or taking.out_of_budget())
  -- While this topic may have more due, a less urgent one has to wait.
  if more or #ids == wanted then
    break
  end
  position = #topics - position > 3 and next_with_jobs(position + 1) or position + 1
end
commit()

-- Reported only now, so that it holds up neither the settlements nor the other topics.
local damage = (has_rules or has_reported) and not ids[1] and not more and call('SPOP', prefix .. 'damage')
if damage then
  conclude()
  return redis.error_reply('DAMAGE ' .. damage)
end

local sleep = false
more = more or recurring_due and #ids < wanted
if will_wait and not ids[1] then
  sleep = not more and lib.rest.start(topics, was_idle)
elseif was_idle then
  lib.rest.stop(topics)
end
if rawget(lib, 'idle') then
  lib.idle.announce()
end
return answer({ ids, taking.bodies, per_topic, taking.details, more, sleep, recurring_due })
