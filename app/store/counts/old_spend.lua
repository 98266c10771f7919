-- A period's spend as version 0.2 keeps it, in a hash with a field "COUNTER CLIENT MODEL" for each counter.
-- It is read where it is, since a replica of that version may still be adding to it.

local PLACES = {requests = 1, prompt_tokens = 3, completion_tokens = 4, cost = 8, unpriced = 10}
local fields, rows, by_name = redis.call('HGETALL', key('spend', given)), {}, {}
for i = 1, #fields, 2 do
  local counter, client, model = string.match(fields[i], '^([^ ]+) ([^ ]*) (.*)$')
  local name = client .. ' ' .. model
  if not by_name[name] then
    by_name[name] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}
    table.insert(rows, {{client, '', '', '', model}, by_name[name]})
  end
  by_name[name][PLACES[counter]] = tonumber(fields[i + 1])
end
return cmsgpack.pack(rows)
