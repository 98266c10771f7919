return redis.call('HMGET', key('response', given), 'turn', 'details')
