"""A node provider that passes requests on to anvil, and misbehaves when a test asks it to."""

from tests.support.standin import StandIn

SEND = "eth_sendRawTransaction"
URL_KEY = "k3y-in-the-node-url"


def rpc_error(message, code=-32000):
    return {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}}


class Relay(StandIn):
    def __init__(self, devnet):
        super().__init__()
        self._devnet = devnet
        self.faults = {}
        """By method: `fault(params, forward)`, which returns the reply."""

    @property
    def rpc_url(self):
        return f"{self.url}/v2/{URL_KEY}"

    def answer(self, request):
        method, params = request.json["method"], request.json["params"]

        def forward():
            return self._devnet.ask(method, params)

        return self.faults[method](params, forward) if method in self.faults else forward()

    def once(self, method, fault):
        def first(params, forward):
            del self.faults[method]
            return fault(params, forward)

        self.faults[method] = first

    def lack(self, method):
        self.faults[method] = lambda *_: rpc_error("the method does not exist", -32601)

    def broadcasts(self):
        """The distinct transactions that were offered, in order."""
        calls = [request.json for request in self.requests]
        return list(dict.fromkeys(call["params"][0] for call in calls if call["method"] == SEND))
