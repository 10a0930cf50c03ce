"""A local chain on anvil, with OpenZeppelin's, Uniswap's, ENS's and Chainlink's own contracts.

Tests set it up and check it through web3's client, which shares no code with the connectors' own.
"""

import json
import subprocess
import time
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

from tests.support import needs
from tests.support.databases import free_port

web3 = needs.module("web3")

CHAIN_ID = 31337
ONE = 10**18
KEY = "0x" + "5a" * 32
WALLET = web3.Account.from_key(KEY).address
FRIEND, STRANGER = (web3.Account.from_key(byte * 32).address for byte in (b"\x01", b"\x02"))
ENS_REGISTRY = "0x00000000000C2E074eC69A0dFb2997BA6C7d2e1e"
UNIVERSAL_RESOLVER = "0xeEeEEEeE14D718C2B47D9923Deab1335E144EeEe"
LIKE_TETHER, ANSWERS_FALSE, DOES_NOTHING, KEEPS_FEE = range(4)


@cache
def _mocks():
    needs.node_path("solc")
    needs.node_path(".contracts", "chainlink-contracts")
    compiler = [needs.program("node"), Path(__file__).with_name("compile.cjs")]
    return json.loads(subprocess.run(compiler, stdout=subprocess.PIPE, check=True).stdout)


@cache
def artifact(name):
    """`package/Contract` from npm, or a bare name from Mocks.sol."""
    package, _, contract = name.rpartition("/")
    if not package:
        return _mocks()[contract]
    return json.loads(
        next(needs.node_path(".contracts", package).rglob(f"{contract}.json")).read_text()
    )


@contextmanager
def anvil(*options):
    # The npm launcher would be a second process, which outlives a signal to the first.
    program = next(needs.node_path("@foundry-rs").glob("anvil-*/bin/anvil"))
    port = free_port()
    command = [program, "--host", "127.0.0.1", "--port", str(port), "--silent", *options]
    with subprocess.Popen(command) as process:
        try:
            yield Devnet(f"http://127.0.0.1:{port}")
        finally:
            process.kill()


class Devnet:
    def __init__(self, url):
        self.url = url
        provider = web3.HTTPProvider(url, exception_retry_configuration=None)
        self.w3 = web3.Web3(provider, middleware=[])
        give_up = time.monotonic() + 30
        while not self.w3.is_connected():
            assert time.monotonic() < give_up, "anvil did not start"
            time.sleep(0.05)
        self.owner = self.w3.eth.accounts[0]
        self.rpc("anvil_setBalance", WALLET, hex(100 * ONE))
        self.rpc("anvil_impersonateAccount", WALLET)

    def ask(self, method, params):
        """The node's whole reply. Through web3, each of a relay's threads would make a session."""
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as node:
            node.request("POST", "/", request.encode(), {"content-type": "application/json"})
            return json.load(node.getresponse())

    def rpc(self, method, *params):
        reply = self.ask(method, params)
        assert "error" not in reply, reply
        return reply["result"]

    def send(self, to, data, sender=None):
        tx = {"from": sender or self.owner, "to": to, "data": data, "gas": hex(20_000_000)}
        tx_hash = self.rpc("eth_sendTransaction", tx | {"gasPrice": hex(10 * 10**9)})
        receipt = self.w3.eth.wait_for_transaction_receipt(tx_hash, poll_latency=0.005)
        assert receipt["status"] == 1
        return receipt

    def run(self, contract, function, *args, sender=None):
        return self.send(contract.address, contract.encode_abi(function, args), sender)

    def deploy(self, name, *args):
        built = artifact(name)
        factory = self.w3.eth.contract(abi=built["abi"], bytecode=built["bytecode"])
        receipt = self.send(None, factory.constructor(*args).data_in_transaction)
        return self.w3.eth.contract(receipt["contractAddress"], abi=built["abi"])

    def deploy_token(self, symbol):
        preset = "openzeppelin-contracts/ERC20PresetFixedSupply"
        token = self.deploy(preset, f"Test {symbol}", symbol, 10**9 * ONE, self.owner)
        self.run(token, "transfer", WALLET, 10_000 * ONE)
        return token

    def deploy_everything(self):
        self.dai, self.weth, self.uni = map(self.deploy_token, ("DAI", "WETH", "UNI"))
        self.usdt = self.deploy("OddToken", LIKE_TETHER, "USDT", WALLET)
        self._deploy_uniswap()
        self._deploy_ens()

    def _deploy_uniswap(self):
        factory = self.deploy("uniswap-v3-core/UniswapV3Factory").address
        weth, unused = self.weth.address, STRANGER
        positions = self.deploy(
            "uniswap-v3-periphery/NonfungiblePositionManager", factory, weth, unused
        )
        self.quoter = self.deploy("uniswap-v3-periphery/QuoterV2", factory, weth)
        router = "uniswap-swap-router-contracts/SwapRouter02"
        self.router = self.deploy(router, unused, factory, positions.address, weth)
        for token in self.dai, self.weth, self.uni:
            self.run(token, "approve", positions.address, 2**255)
        for token, fee, depth in (
            (self.dai, 3000, 10**6),
            (self.dai, 500, 100),
            (self.uni, 3000, 10**6),
        ):
            pair = sorted((token.address, weth), key=str.lower)
            self.run(positions, "createAndInitializePoolIfNecessary", *pair, fee, 2**96)
            amounts = (depth * ONE, depth * ONE, 0, 0)
            self.run(positions, "mint", (*pair, fee, -887220, 887220, *amounts, self.owner, 2**40))

    def _deploy_ens(self):
        registry = self.deploy("ensdomains-ens/ENSRegistry")
        for contract, home in (
            (registry, ENS_REGISTRY),
            (self.deploy("UniversalResolver"), UNIVERSAL_RESOLVER),
        ):
            self.rpc("anvil_setCode", home, self.rpc("eth_getCode", contract.address, "latest"))
        root_owner = self.w3.keccak(bytes(64)).to_0x_hex()
        self.rpc("anvil_setStorageAt", ENS_REGISTRY, root_owner, "0x" + self.owner[2:].zfill(64))
        registry = self.w3.eth.contract(ENS_REGISTRY, abi=registry.abi)
        self.resolver = self.deploy("ensdomains-resolver/PublicResolver", ENS_REGISTRY)
        node = bytes(32)
        for label in "eth", "alice":
            self.run(registry, "setSubnodeOwner", node, self.w3.keccak(text=label), self.owner)
            node = self.w3.keccak(node + self.w3.keccak(text=label))
        self.alice_node = node
        self.run(registry, "setResolver", node, self.resolver.address)
        self.point_alice_at(FRIEND)

    def point_alice_at(self, address):
        self.run(self.resolver, "setAddr(bytes32,address)", self.alice_node, address)

    def move_the_price(self):
        """Someone else sells so much DAI that it is worth about a tenth less."""
        self.run(self.dai, "approve", self.router.address, 2**255)
        order = (self.dai.address, self.weth.address, 3000, self.owner, 50_000 * ONE, 0, 0)
        self.run(self.router, "exactInputSingle", order)

    def balance(self, token, holder=WALLET):
        return token.functions.balanceOf(holder).call()

    def allowance(self, token, spender):
        return token.functions.allowance(WALLET, spender).call()

    def sent(self, sender=WALLET):
        return self.w3.eth.get_transaction_count(sender)

    def pool(self):
        """The wallet's transactions that wait to be mined, by nonce."""
        waiting = self.rpc("txpool_content")["pending"]
        ours = [
            tx for by, txs in waiting.items() if by.lower() == WALLET.lower() for tx in txs.values()
        ]
        return sorted(ours, key=lambda tx: int(tx["nonce"], 16))

    def outbid(self, tx, **changes):
        """Replaces a waiting transaction, as someone else who holds the key would."""
        same = {name: tx[name] for name in ("from", "to", "input", "value", "nonce", "gas")}
        fees = {
            name: hex(2 * int(tx[name], 16)) for name in ("maxFeePerGas", "maxPriorityFeePerGas")
        }
        return self.rpc("eth_sendTransaction", same | fees | changes)

    def finalize(self):
        """anvil calls a block final once 64 follow it."""
        self.rpc("anvil_mine", 65)

    def fee(self, tx_hash):
        receipt = self.w3.eth.get_transaction_receipt(tx_hash)
        return receipt["gasUsed"] * receipt["effectiveGasPrice"]

    def hashes_of(self, raw_transactions):
        return [self.w3.keccak(hexstr=raw).to_0x_hex() for raw in raw_transactions]

    def settings(self):
        tokens = {"DAI": self.dai, "WETH": self.weth, "UNI": self.uni, "USDT": self.usdt}
        addresses = {
            "tokens": {symbol: token.address for symbol, token in tokens.items()},
            "uniswapQuoter": self.quoter.address,
            "uniswapRouter": self.router.address,
        }
        return {"rpcUrl": self.url, "chainId": CHAIN_ID, "addresses": {str(CHAIN_ID): addresses}}
