-- A worker's report, by the rules of model.py and sqlite.py. ARGV[2] is its settlement's open requests.
--
--   workers          the living workers, by the end of their leases
--   worker:ID        the number of its last report
--   open:ID          a hash of its open requests' estimates: at 0 its last settlement's, then each report's
--   account:NAME     its window, and what each worker holds
--   details:PERIOD   a hash from the labels of spend to its counters
--   summary:PERIOD   the same, by client and model alone
--   spent:PERIOD     a hash of each account's cost

local FORGET_WORKER_AFTER, FORGET_ACCOUNT_AFTER, COST = 30 * 86400, 86400, 8
local REQUESTS, TOKENS, OPEN, SPENT, RESERVED = 1, 2, 3, 4, 5
local worker, number, worker_now, lease, claims, wishes, spends = unpack(given, 1, 7)

-- A script that fails is not rolled back. So nothing is written until all has been read and understood.
local writes, rows, costs = {}, {}, {}

local function write(...)
  table.insert(writes, {...})
end

local function add(sums, counts, sign)
  for i, count in ipairs(counts) do sums[i] = (sums[i] or 0) + (sign or 1) * count end
  return sums
end

local function row(hash, labels)
  local field = cmsgpack.pack(labels)
  rows[hash] = rows[hash] or {}
  if not rows[hash][field] then
    local stored = redis.call('HGET', hash, field)
    rows[hash][field] = stored and cmsgpack.unpack(stored) or {}
  end
  return rows[hash][field]
end

-- The account's spend in a period: what is stored, and what this report adds.
local function cost(period, account)
  local name = period .. ' ' .. account
  costs[name] = costs[name] or {
    period = period, account = account, added = 0,
    stored = 0 + (redis.call('HGET', key('spent', period), account) or 0),
  }
  return costs[name]
end

local function add_spends(list, sign)
  for _, spend in ipairs(list) do
    local day, client, its_key, user, tag, model = unpack(spend[1])
    for _, period in ipairs({day, string.sub(day, 1, 7)}) do
      add(row(key('summary', period), {client, '', '', '', model}), spend[2], sign)
      add(row(key('details', period), {client, its_key, user, tag, model}), spend[2], sign)
      for _, account in ipairs({client, its_key ~= '' and client .. ' ' .. its_key or nil}) do
        local its_cost = cost(period, account)
        its_cost.added = its_cost.added + sign * spend[2][COST]
      end
    end
  end
end

local function charge_open_requests(whose, sign)
  for _, packed in ipairs(redis.call('HVALS', key('open', whose))) do
    add_spends(cmsgpack.unpack(packed), sign)
  end
end

local function add_to_window(window, ends, requests, tokens)
  local at = #window
  while at > 0 and math.floor(window[at][1]) > math.floor(ends) do at = at - 1 end
  local second = window[at]
  if not second or math.floor(second[1]) < math.floor(ends) then
    return table.insert(window, at + 1, {ends, requests, tokens})
  end
  second[2], second[3] = second[2] + requests, second[3] + tokens
  if requests > 0 then second[1] = math.max(second[1], ends) end
end

local function obstacle(tally, bounds, is_billed)
  local max_requests, max_tokens, max_open, budget = unpack(bounds)
  return is_billed and tally[SPENT] >= budget and 'budget'
    or is_billed and tally[TOKENS] >= max_tokens and 'tokens'
    or is_billed and tally[REQUESTS] >= max_requests and 'requests'
    or tally[OPEN] >= max_open and 'open'
    or is_billed and tally[SPENT] + tally[RESERVED] >= budget and 'reserved'
end

-- The workers.

local last = tonumber(redis.call('GET', key('worker', worker))) or 0
if number < last then return cmsgpack.pack({now, false, {}, {}}) end
local is_new, was_living, living = number > last, false, {}
local leases = redis.call('ZRANGE', key('workers'), 0, -1, 'WITHSCORES')
for i = 1, #leases, 2 do
  if leases[i] == worker then
    was_living = true
  elseif tonumber(leases[i + 1]) > now then
    living[leases[i]] = true
  else
    charge_open_requests(leases[i], 1)
    write('ZREM', key('workers'), leases[i])
    write('EXPIRE', key('open', leases[i]), FORGET_WORKER_AFTER)
  end
end
if not was_living then charge_open_requests(worker, -1) end
write('ZADD', key('workers'), now + lease, worker)
write('SET', key('worker', worker), whole(number), 'EX', FORGET_WORKER_AFTER)

if spends then
  if is_new then add_spends(spends, 1) end
  write('DEL', key('open', worker))
  write('HSET', key('open', worker), 0, ARGV[2])
end

-- The accounts.

local accounts, standings = {}, {}
for i, claim in ipairs(claims) do
  local name, bounds, periods, used, holding = unpack(claim)
  local stored = redis.call('GET', key('account', name))
  local state = stored and cmsgpack.unpack(stored) or {{}, {}}
  local window, holdings, others, spent = {}, {}, {0, 0, 0, 0, 0}, 0
  for _, second in ipairs(state[1]) do
    if second[1] > now then table.insert(window, second) end
  end
  for _, second in ipairs(is_new and used or {}) do
    if second[1] > worker_now then add_to_window(window, now + second[1] - worker_now, second[2], second[3]) end
  end
  for other, held in pairs(state[2]) do
    if living[other] then
      holdings[other] = held
      add(others, held)
    end
  end
  for _, period in ipairs(periods) do spent = spent + cost(period, name).stored + cost(period, name).added end

  local tally = add(add({0, 0, 0, spent, 0}, others), holding)
  for _, second in ipairs(window) do add(tally, {second[2], second[3]}) end
  accounts[i] = {name = name, bounds = bounds, window = window, holdings = holdings, own = holding, tally = tally}
  standings[i] = {spent, window, others}
end

-- The wishes. Places count from 0, as in Python.

local function refusal(place, its_claims, is_billed)
  for _, at in ipairs(its_claims) do
    local found = obstacle(accounts[at + 1].tally, accounts[at + 1].bounds, is_billed)
    if found then return {place, at, found} end
  end
end

local refusals, estimates = {}, {}
for i, wish in ipairs(wishes) do
  local its_claims, reserved, estimate = unpack(wish, 1, 3)
  local refused = refusal(i - 1, its_claims, estimate ~= nil)
  if refused then
    table.insert(refusals, refused)
  else
    local taken = {estimate and 1 or 0, 0, 1, 0, reserved}
    for _, at in ipairs(its_claims) do
      add(accounts[at + 1].tally, taken)
      add(accounts[at + 1].own, taken)
    end
    estimates[#estimates + 1] = estimate
  end
end

if #estimates > 0 then write('HSET', key('open', worker), whole(number), cmsgpack.pack(estimates)) end
for _, account in ipairs(accounts) do
  if math.max(unpack(account.own)) > 0 then account.holdings[worker] = account.own end
  local state = cmsgpack.pack({account.window, account.holdings})
  write('SET', key('account', account.name), state, 'EX', FORGET_ACCOUNT_AFTER)
end
for hash, fields in pairs(rows) do
  for field, counters in pairs(fields) do write('HSET', hash, field, cmsgpack.pack(counters)) end
end
for _, each in pairs(costs) do
  if each.added ~= 0 then write('HINCRBY', key('spent', each.period), each.account, whole(each.added)) end
end

for _, command in ipairs(writes) do redis.call(unpack(command)) end
return cmsgpack.pack({now, was_living and number <= last + 1, standings, refusals})
