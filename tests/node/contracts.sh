#!/bin/sh
# Unpacks the contracts that the onchain tests deploy. `npm install` runs this.
# Installing these packages would also bring in hardhat and dependencies from GitHub.
set -eu
cd "$(dirname "$0")"
mkdir -p node_modules/.contracts
cd node_modules/.contracts

for package in \
    @chainlink/contracts@1.5.0 \
    @ensdomains/ens@0.6.2 \
    @ensdomains/resolver@0.3.1 \
    @openzeppelin/contracts@4.9.6 \
    @uniswap/swap-router-contracts@1.3.1 \
    @uniswap/v3-core@1.0.1 \
    @uniswap/v3-periphery@1.4.4
do
    archive=$(npm pack --silent "$package")
    folder=${archive%-*}
    mkdir -p "$folder"
    tar -xzf "$archive" -C "$folder" --strip-components=1
    rm "$archive"
done
