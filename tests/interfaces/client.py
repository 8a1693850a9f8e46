"""Requests to a service in this process, which follows the ledger only when it is told to."""

import asyncio

import httpx

from tabsra.api.service import Service

KEY = {"Authorization": "Bearer key"}
PATH = "/models/test/decisions"


class Client:
    def __init__(self, follower):
        self.follower, self.service = follower, Service([follower], "key")

    def together(self, method, path, *options):
        async def send():
            transport = httpx.ASGITransport(self.service.app)
            async with httpx.AsyncClient(transport=transport, base_url="http://test") as http:
                sent = (http.request(method, path, **{"headers": KEY} | o) for o in options)
                return await asyncio.gather(*sent)

        return asyncio.run(send())

    def get(self, path, **options):
        return self.together("GET", path, options)[0]

    def post(self, **options):
        return self.together("POST", PATH, options)[0]

    def decide(self, cases, id=None):
        return self.post(json=cases, headers=KEY | ({"X-Request-ID": id} if id else {}))
