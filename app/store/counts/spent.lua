return redis.call('HGET', key('spent', given[1]), given[2]) or 0
