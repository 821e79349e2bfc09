-- Promotes one batch of due jobs and lapsed leases.
-- Result: {the seconds until more is due, or false when nothing waits; whether a recurring job is due}.
proceed_when_full()
local more = lib.promote.everything()
conclude()
local next_time = more and now or lib.rest.next_time()
local recurring_due = call('ZCOUNT', prefix .. 'recurring', '-inf', now * 1000) > 0
return cmsgpack.pack({ next_time < math.huge and math.max(next_time - now, 0), recurring_due })
