-- Promotes one batch of due jobs and lapsed leases.
-- Result: the seconds until more is due; 0 when some is due already; false when nothing waits.
local more = reclaim()
more = promote() or more
commit_holds()
commit_waiting()
announce_arrivals()
local next_time = tonumber(call('ZRANGE', pool, '0', '0', 'WITHSCORES')[2])
return cmsgpack.pack(more and 0 or next_time ~= nil and math.max(next_time - now, 0))
