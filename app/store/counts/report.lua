-- Limits and spend, by the rules of sqlite/counts.py.
--
--   worker:ID      the number of its last report
--   client:NAME    its window, and what each worker holds
--   spend:PERIOD   a hash of "COUNTER CLIENT MODEL"
--   spent:PERIOD   a hash of each client's cost

local FORGET_WORKER_AFTER, SPARE_UP_TO, NO_LIMIT = 30 * 86400, 0.8, 1e15
local worker, number, claims, spends, window_length, lease = unpack(given)

local last = tonumber(redis.call('GET', key('worker', worker))) or -1
if number < last then
  return cmsgpack.pack({})
end
local is_new = number > last
if is_new then
  redis.call('SET', key('worker', worker), whole(number), 'EX', FORGET_WORKER_AFTER)
  for _, spend in ipairs(spends) do
    local period, client, model = unpack(spend)
    for i, counter in ipairs({'requests', 'prompt_tokens', 'completion_tokens', 'cost', 'unpriced'}) do
      redis.call('HINCRBY', key('spend', period), counter .. ' ' .. client .. ' ' .. model, whole(spend[3 + i]))
    end
    redis.call('HINCRBY', key('spent', period), client, whole(spend[7]))
  end
end

local function add(window, ends, requests, tokens)
  local latest = window[#window]
  if not latest or math.floor(ends) > math.floor(latest[1]) then
    table.insert(window, {ends, requests, tokens})
    return
  end
  latest[2], latest[3] = latest[2] + requests, latest[3] + tokens
  if requests > 0 then latest[1] = math.max(latest[1], ends) end
end

local function answer(client, period, requests, tokens, age, max_requests, max_open, open, waiting, expected)
  local stored = redis.call('GET', key('client', client))
  local state = stored and cmsgpack.unpack(stored) or {{}, {}}

  local window, permits, places = {}, 0, open
  for _, second in ipairs(state[1]) do
    if second[1] > now then table.insert(window, second) end
  end
  if is_new and requests + tokens > 0 then add(window, now - age + window_length, requests, tokens) end
  for _, second in ipairs(window) do permits = permits + second[2] end

  local holdings, others_have_spare = {}, false
  for other, holding in pairs(state[2]) do
    local ends, held_permits, held_places, has_spare = unpack(holding)
    if other ~= worker and ends > now then
      holdings[other] = holding
      permits, places = permits + held_permits, places + held_places
      others_have_spare = others_have_spare or has_spare
    end
  end

  if max_requests == 0 then max_requests = NO_LIMIT end
  if max_open == 0 then max_open = NO_LIMIT end
  local granted = math.max(0, math.min(waiting, max_requests - permits, max_open - places))
  local spare = math.min(expected, math.floor((max_requests * SPARE_UP_TO - permits - granted) / 2))
  local spare_places = math.min(expected, math.floor((max_open * SPARE_UP_TO - places - granted) / 2))
  if spare <= 0 or spare_places <= 0 then spare, spare_places = 0, 0 end

  local held_places = open + granted + spare_places
  if held_places > 0 then
    holdings[worker] = {now + lease, granted + spare, held_places, spare > 0}
  end
  local lifetime = math.ceil(math.max(window_length, lease))
  redis.call('SET', key('client', client), cmsgpack.pack({window, holdings}), 'EX', lifetime)

  local spent = tonumber(redis.call('HGET', key('spent', period), client)) or 0
  local lacks_places = places + granted >= max_open
  return {granted, spare, spare_places, lacks_places, others_have_spare, spent, now, window}
end

local standings = {}
for i, claim in ipairs(claims) do
  standings[i] = answer(unpack(claim))
end
return cmsgpack.pack(standings)
