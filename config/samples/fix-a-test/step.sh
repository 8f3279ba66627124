#!/bin/sh
# step.sh COMMIT TEST: a CI step. It writes fix.patch and verdict.json, and fails unless the turn completed.
# While a command waits for approval, it prints how to give that.
set -eu
kubectl parley run test-fixer "The test $2 fails. Fix the code." --revision "$1" \
  --schema "$(dirname "$0")/verdict.schema" --diff fix.patch --rm --timeout 1h >verdict.json
