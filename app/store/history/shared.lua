local ENTRIES = key('history')  -- A position in hex with its labels after it, sorted as text.
local LINES = key('history', 'lines')  -- A hash by position.
local SEEN = key('history', 'workers')  -- The workers, sorted by the time of their last batch.
local STATUSES = key('history', 'statuses')  -- A hash by worker.

local function position_of(entry)
  return string.sub(entry, 1, 16)
end

local function slot_key(width, start)
  return key('traffic', whole(width), whole(start))
end
