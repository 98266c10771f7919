-- ARGV[2] is the turn, ARGV[3] the details, and the items follow.

local address, previous, client, size, items, terms, page = unpack(given)
local keep, max_bytes, max_client_bytes = unpack(terms)
local page_rows, page_bytes = unpack(page)

local function total()
  return tonumber(redis.call('HGET', SIZES, 'total')) or 0
end

if redis.call('HEXISTS', SIZES, address) == 1 then return 'saved' end
local room = math.min(max_bytes, total() + spare_bytes())
if size > math.min(room, max_client_bytes) then return 'no_room' end

-- A client that is over its own bound. In a full store, the one that holds the most.
local function who_gives_way()
  if (tonumber(redis.call('ZSCORE', CLIENTS, client)) or 0) + size > max_client_bytes then return client end
  return total() + size > room and redis.call('ZREVRANGE', CLIENTS, 0, 0)[1]
end

local rows, dropped, giver = 0, 0, who_gives_way()
while giver do
  if rows == page_rows or dropped >= page_bytes then return 'again' end
  local least_used = redis.call('ZRANGE', key('response-expiry', giver), 0, 0)[1]
  if least_used then
    dropped = dropped + drop(least_used)
    redis.call('ZREM', key('response-expiry', giver), least_used)
  else  -- The server has evicted that list.
    redis.call('ZREM', CLIENTS, giver)
  end
  rows, giver = rows + 1, who_gives_way()
end

redis.call('HSET', key('response', address),
  'previous', previous, 'turn', ARGV[2], 'details', ARGV[3], 'items', table.concat(items, ' '))
for i, item in ipairs(items) do
  redis.call('HSET', key('item', item), 'response', address, 'item', ARGV[3 + i])
end
redis.call('HSET', SIZES, address, whole(size) .. ' ' .. client)
redis.call('HINCRBY', SIZES, 'total', whole(size))
redis.call('ZINCRBY', CLIENTS, size, client)
renew(address, keep)
return 'saved'
