#!/usr/bin/env bash
# Splits MBXP's Python problems as MBPP does, for self-training.toml: problems 11 to 510 are the test
# set, 511 to 600 the validation set, and the rest are for training.
set -euo pipefail
cd "${1:?usage: split_mbxp.sh FOLDER}"

sed -n '11,510p' mbpp_release_v1.jsonl >python.test.jsonl
sed -n '511,600p' mbpp_release_v1.jsonl >python.valid.jsonl
sed -n '1,10p;601,$p' mbpp_release_v1.jsonl >python.train.jsonl
