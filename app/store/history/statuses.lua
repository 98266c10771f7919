local statuses = {}
for at, worker in ipairs(redis.call('ZRANGEBYSCORE', SEEN, now - given, '+inf')) do
  statuses[at] = redis.call('HGET', STATUSES, worker)
end
return statuses
