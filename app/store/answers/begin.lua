-- ARGV[2] is the head.

local id, its_key, client, terms = unpack(given)
local keep, max_bytes, lease = unpack(terms)

local function find()
  local id = its_key ~= '' and redis.call('GET', key('key', its_key))
  if not id then return false end
  local has_output, has_ended, lease_until =
    unpack(redis.call('HMGET', key('answer', id), 'has_output', 'has_ended', 'lease_until'))
  local is_written = not has_ended and (tonumber(lease_until) or 0) > now
  return (has_output or is_written) and id
end

sweep()
local spare = spare_bytes()
local has_room = fits(1, math.min(max_bytes - total_bytes(), spare), client ~= '' and client, false) and 1 or 0
local earlier = find()
if earlier then return {earlier, has_room} end

-- Heads do not count towards `max_bytes`, but they fill the memory. So a client that has its share of the
-- memory stores no more of them.
if fits(1, spare, client ~= '' and client, false) and redis.call('EXISTS', key('answer', id)) == 0 then
  if client ~= '' then redis.call('HSET', CLIENTS, id, client) end
  redis.call('HSET', key('answer', id), 'key', its_key, 'head', ARGV[2], 'size', 0, 'lease_until', now + lease)
  if its_key ~= '' then redis.call('SET', key('key', its_key), id) end
  expire_in(lease + keep, id, its_key)
end
return {id, has_room}
