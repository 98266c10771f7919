local RECORDS = key('keys')  -- A hash from a key's number to its `Stored`, as JSON.
local VERSIONS = key('keys', 'versions')  -- The numbers, sorted by version.
local DIGESTS = key('keys', 'digests')  -- A hash from a digest to its key's id.
local HOLDERS = key('keys', 'holders')  -- A set.

local function save(number, record)
  local latest = tonumber(redis.call('ZRANGE', VERSIONS, -1, -1, 'WITHSCORES')[2]) or 0
  local next_version = whole(math.max(latest + 1, now * 1e6))
  redis.call('HSET', RECORDS, number, '[' .. number .. ',' .. next_version .. ',' .. record .. ']')
  redis.call('ZADD', VERSIONS, next_version, number)
end
