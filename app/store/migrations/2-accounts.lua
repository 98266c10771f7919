-- `spend:PERIOD` had a field "COUNTER CLIENT MODEL" for each counter. It becomes a summary and details.

local PLACES = {requests = 1, prompt_tokens = 3, completion_tokens = 4, cost = 8, unpriced = 10}

local function convert(old)
  local period, fields, rows = string.sub(old, #key('spend', '') + 1), redis.call('HGETALL', old), {}
  for i = 1, #fields, 2 do
    local counter, client, model = string.match(fields[i], '^([^ ]+) ([^ ]*) (.*)$')
    local labels = cmsgpack.pack({client, '', '', '', model})
    rows[labels] = rows[labels] or {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
    rows[labels][PLACES[counter]] = tonumber(fields[i + 1])
  end
  for labels, counters in pairs(rows) do
    redis.call('HSET', key('summary', period), labels, cmsgpack.pack(counters))
    redis.call('HSET', key('details', period), labels, cmsgpack.pack(counters))
  end
  redis.call('DEL', old)
end

local cursor, found = '0', {}
repeat
  cursor, found = unpack(redis.call('SCAN', cursor, 'MATCH', key('spend', '*'), 'COUNT', 1000))
  for _, old in ipairs(found) do convert(old) end
until cursor == '0'
