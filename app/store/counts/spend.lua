-- One period's spend, as report.lua wrote it.

local COLUMNS = {requests = 4, prompt_tokens = 5, completion_tokens = 6, cost = 7, unpriced = 8}
local fields = redis.call('HGETALL', key('spend', given))
local rows, by_name = {}, {}
for i = 1, #fields, 2 do
  local counter, client, model = string.match(fields[i], '^([^ ]+) ([^ ]*) (.*)$')
  local name = client .. ' ' .. model
  if not by_name[name] then
    by_name[name] = {given, client, model, 0, 0, 0, 0, 0}
    table.insert(rows, by_name[name])
  end
  by_name[name][COLUMNS[counter]] = tonumber(fields[i + 1])
end
return cmsgpack.pack(rows)
