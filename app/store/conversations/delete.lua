local was_there = redis.call('EXISTS', key('response', given))
drop(given)
return was_there
