-- What the scripts for answers share. They follow the rules of sqlite.py.
--
--   answer:ID        a hash of its head and state
--   body:ID          its body
--   key:KEY          the id of the answer that has this key
--   answer-expiry    the ids, by when they expire
--   answer-sizes     a hash of the bodies' sizes, and their `total`
--
-- The first three expire by themselves. The last two are swept, so that the total stays true.

local EXPIRY, SIZES = key('answer-expiry'), key('answer-sizes')

local function total_bytes()
  return tonumber(redis.call('HGET', SIZES, 'total')) or 0
end

local function sweep()
  local expired = redis.call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, 500)
  for _, id in ipairs(expired) do
    local size = tonumber(redis.call('HGET', SIZES, id)) or 0
    if size > 0 then redis.call('HINCRBY', SIZES, 'total', whole(-size)) end
    redis.call('HDEL', SIZES, id)
    redis.call('ZREM', EXPIRY, id)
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
