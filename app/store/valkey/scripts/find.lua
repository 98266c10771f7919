return find(given)
