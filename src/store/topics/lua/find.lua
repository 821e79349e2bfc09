-- Looks a job up without changing it.
-- Arguments: a topic or '', and the id. The topic finds a dead letter that is not in the index.
-- Result: false, or {state, the id of the job whose key it waits for or '', the job as lib/listing.lua has it}.
local topic, id, listing = ARGV[1], ARGV[2], lib.listing

local function score_in(index)
  return tonumber(call('ZSCORE', index, id))
end

local function waiting(job, due, behind)
  return cmsgpack.pack({ due and due > now and 'delayed' or 'ready', behind or '', job })
end

local due = score_in(pool)
local job = listing.plain(id, '', due)
if job then
  return waiting(job, due)
end

job = listing.ranked(id, '')
if job then
  local _, _, key = cmsgpack.unpack(call('HGET', prefix .. 'ranked_jobs', id))
  local owner = score_in(prefix .. 'behind:' .. job[2]) and lib.keys.owner(job[2], key)
  return waiting(job, score_in(prefix .. 'ranked_pool'), owner and lib.keys.id_in(owner))
end

job = listing.held(id, '', score_in(prefix .. 'leases'))
if job then
  return cmsgpack.pack({ 'reserved', '', job })
end

local dead_in, name = lib.letters.latest(id)
dead_in, name = dead_in or topic, name or id
job = listing.dead(name, dead_in, tonumber(call('ZSCORE', prefix .. 'dead:' .. dead_in, name)))
return cmsgpack.pack(job and job[3] == id and { 'dead', '', job } or false)
