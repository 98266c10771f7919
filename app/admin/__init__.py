"""Everything under /admin: the admin API, and the console that an operator sees in a browser.

`application` puts the routes of `api` and `console` behind `access`. The console's pages are rendered here,
and its script changes keys through the same API as any other program.
"""
