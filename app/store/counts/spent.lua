local costs = {}
for i, asked in ipairs(given) do
  costs[i] = 0
  for _, period in ipairs(asked[2]) do
    costs[i] = costs[i] + (redis.call('HGET', key('spent', period), asked[1]) or 0)
  end
end
return cmsgpack.pack(costs)
