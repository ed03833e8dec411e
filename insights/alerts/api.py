from ninja import Router

from access.api import VIEWER

router = Router(auth=VIEWER)
