"""The route table, so that a new route is enrolled in the tests of keys and of the contract."""

from truerisk.api.app import ROUTERS

ROUTES = sorted(
    (method, route.path_format) for router in ROUTERS for route in router.routes for method in route.methods
)
DOCUMENTED = {route.path_format for router in ROUTERS for route in router.routes if route.include_in_schema}
