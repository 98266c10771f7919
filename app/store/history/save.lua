local worker, number, entries, keep, slots, status, terms = unpack(given)
local slots_kept, status_holds, forget_worker_after, trim_at_most = unpack(terms)

local last_batch = key('history', 'batch', worker)
if number <= (tonumber(redis.call('GET', last_batch)) or 0) then return end
redis.call('SET', last_batch, whole(number), 'EX', forget_worker_after)

redis.call('ZADD', SEEN, status == '' and 0 or now, worker)
redis.call('HSET', STATUSES, worker, status)
for _, gone in ipairs(redis.call('ZRANGEBYSCORE', SEEN, '-inf', now - status_holds)) do
  redis.call('ZREM', SEEN, gone)
  redis.call('HDEL', STATUSES, gone)
end

for _, slot in ipairs(slots) do
  local width, start, counts = unpack(slot)
  for name, count in pairs(counts) do
    redis.call('HINCRBY', slot_key(width, start), name, whole(count))
  end
  redis.call('EXPIRE', slot_key(width, start), whole(slots_kept * width))
end

if #entries == 0 then return end
local bytes = 0
for _, entry in ipairs(entries) do bytes = bytes + #entry[3] end
if spare_bytes() <= bytes then keep = math.min(keep, redis.call('ZCARD', ENTRIES)) end
for _, entry in ipairs(entries) do
  local position, labels, line = unpack(entry)
  if redis.call('HSETNX', LINES, position, line) == 1 then redis.call('ZADD', ENTRIES, 0, position .. labels) end
end
local excess = math.min(redis.call('ZCARD', ENTRIES) - keep, #entries + trim_at_most)
if excess > 0 then
  for _, entry in ipairs(redis.call('ZRANGE', ENTRIES, 0, excess - 1)) do
    redis.call('HDEL', LINES, position_of(entry))
  end
  redis.call('ZREMRANGEBYRANK', ENTRIES, 0, excess - 1)
end
