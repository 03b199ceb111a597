#!/usr/bin/env bash
# TransCoder-ST in small, on a synthetic corpus: writes it, trains the three stages and a baseline,
# and scores the last two on the test set. Arguments, such as --set run.seed=2, go to each stage.
# Run it again to resume.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

tools/make-functions data/transcoder-mini
for stage in 1-mlm 2-back-translation 3-self-training 3-baseline; do
  tools/trainhost run "configs/transcoder-mini/$stage.toml" "$@"
done

for arm in 3-baseline 3-self-training; do
  run=runs/transcoder-mini/$arm
  tools/trainhost eval "$run" --split test --set task.translation.eval.max_examples=150 >"$run/test.json"
  echo "$arm, on synthetic held-out functions (more in $run/test.json):"
  grep -o '"test/translation/[^"]*ca@1": *[0-9.]*' "$run/test.json" | sed 's/^/  /'
done
