#!/usr/bin/env bash
# Cuts Multi30k into 3,000 pairs, and English and German text that are not translations of each
# other, for multi30k-back-translation.toml.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

tools/get-data multi30k-tok
from=data/multi30k-tok/train.lc.norm.tok
to=data/multi30k-subsets
mkdir -p "$to"
sed -n 1,3000p "$from.en" >"$to/pairs.en"
sed -n 1,3000p "$from.de" >"$to/pairs.de"
sed -n 3001,16000p "$from.en" >"$to/monolingual.en"
sed -n 16001,29000p "$from.de" >"$to/monolingual.de"
