"""Stand-ins for the services that the shop and the warehouse call."""

import asyncio
import random
from dataclasses import dataclass
from http import HTTPStatus

import inngest


class ServiceError(Exception):
    pass


@dataclass(frozen=True)
class Service:
    name: str
    seconds: float  # how long it usually takes

    async def call(self, reply: object) -> object:
        status = await request(self)
        if status == HTTPStatus.PAYMENT_REQUIRED:
            raise inngest.NonRetriableError("The card was declined")
        if status != HTTPStatus.OK:
            raise ServiceError(f"The {self.name} answered {status.value} {status.phrase}")
        return reply


async def request(service: Service) -> HTTPStatus:
    await asyncio.sleep(service.seconds * random.uniform(0.5, 1.5))
    return HTTPStatus.OK


carrier = Service("carrier", 0.45)
database = Service("database", 0.025)
fraud_check = Service("fraud check", 0.2)
mailer = Service("mailer", 0.11)
model = Service("model", 1.2)
packer = Service("packing station", 1.1)
payments = Service("payment provider", 0.3)
photo_service = Service("photo service", 3)
printer = Service("printer", 0.25)
robots = Service("robot fleet", 0.6)
scanner = Service("scanner", 0.9)
