"""The console: four views, each a module that gathers what its template shows."""

from app.admin.console import health, keys, requests, spend
from app.admin.console.pages import error_page, static_file, to_first_page
from app.admin.context import AdminRoute

__all__ = ["ROUTES", "error_page"]

ROUTES = [
    AdminRoute("GET", "/admin", to_first_page, is_open=True),
    AdminRoute("GET", "/admin/static/{name}", static_file, is_open=True),
    AdminRoute("GET", "/admin/", health.page),
    AdminRoute("GET", "/admin/spend", spend.page),
    AdminRoute("GET", "/admin/spend.csv", spend.download),
    AdminRoute("GET", "/admin/requests", requests.latest),
    AdminRoute("GET", "/admin/requests/{id}", requests.one),
    AdminRoute("GET", "/admin/keys", keys.listing),
    AdminRoute("GET", "/admin/keys/new", keys.new),
    AdminRoute("GET", "/admin/keys/{id}", keys.one),
]
