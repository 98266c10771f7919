-- What the scripts for answers share. They follow the rules of sqlite.py.
--
--   answer:ID        a hash of its head and state
--   body:ID          its body
--   key:KEY          the id of the answer that has this key
--   answers:expiry   the ids, by when they expire
--   answers:sizes    a hash of the bodies' sizes, their `total`, and the sum for each client, at `of CLIENT`
--   answers:clients  a hash of the client whose share each takes
--
-- The first three expire by themselves. The others are swept, so that the sums stay true. Version 0.2 would sweep
-- them without regard to clients' shares, so they are not under the names that it knows.

local EXPIRY, SIZES, CLIENTS = key('answers:expiry'), key('answers:sizes'), key('answers:clients')

local function total_bytes()
  return tonumber(redis.call('HGET', SIZES, 'total')) or 0
end

-- As `fits` in model.py. `client` is false for an only one.
local function fits(size, free, client, has_begun)
  if not client then return size <= free end
  local share = tonumber(redis.call('HGET', SIZES, 'of ' .. client)) or 0
  return share + size <= (free - size) * (has_begun and 3 or 1)
end

local function add_to_share(client, size)
  if client and size ~= 0 and redis.call('HINCRBY', SIZES, 'of ' .. client, whole(size)) == 0 then
    redis.call('HDEL', SIZES, 'of ' .. client)
  end
end

local function sweep()
  local expired = redis.call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, 500)
  for _, id in ipairs(expired) do
    local size = tonumber(redis.call('HGET', SIZES, id)) or 0
    redis.call('ZREM', EXPIRY, id)  -- A server that is out of memory lets a script write once it has deleted.
    if size > 0 then redis.call('HINCRBY', SIZES, 'total', whole(-size)) end
    add_to_share(redis.call('HGET', CLIENTS, id), -size)
    redis.call('HDEL', SIZES, id)
    redis.call('HDEL', CLIENTS, id)
    redis.call('DEL', key('answer', id), key('body', id))
  end
  if #expired > 0 and redis.call('EXISTS', EXPIRY) == 0 then redis.call('DEL', SIZES) end
end

local function expire_in(seconds, id, its_key)
  local milliseconds = math.ceil(seconds * 1000)
  redis.call('PEXPIRE', key('answer', id), milliseconds)
  redis.call('PEXPIRE', key('body', id), milliseconds)
  if its_key ~= '' and redis.call('GET', key('key', its_key)) == id then
    redis.call('PEXPIRE', key('key', its_key), milliseconds)
  end
  redis.call('ZADD', EXPIRY, now + seconds, id)
end
