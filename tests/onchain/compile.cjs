// Prints the ABI and bytecode of every contract in Mocks.sol.
const fs = require("node:fs");
const path = require("node:path");
const modules = path.join(__dirname, "../node/node_modules");
const solc = require(path.join(modules, "solc"));
const chainlink = path.join(modules, ".contracts/chainlink-contracts/src/v0.8/shared");

const input = {
  language: "Solidity",
  sources: { "Mocks.sol": { content: fs.readFileSync(path.join(__dirname, "Mocks.sol"), "utf8") } },
  settings: { evmVersion: "cancun", outputSelection: { "*": { "*": ["abi", "evm.bytecode.object"] } } },
};
const read = (name) => ({ contents: fs.readFileSync(name.replace("chainlink", chainlink), "utf8") });
const output = JSON.parse(solc.compile(JSON.stringify(input), { import: read }));
const errors = (output.errors ?? []).filter((each) => each.severity === "error");
if (errors.length) throw new Error(errors.map((each) => each.formattedMessage).join("\n"));

const contracts = Object.values(output.contracts).flatMap(Object.entries);
const artifacts = contracts.map(([name, { abi, evm }]) => [name, { abi, bytecode: evm.bytecode.object }]);
console.log(JSON.stringify(Object.fromEntries(artifacts)));
