#!/bin/sh
# Trains a new version, and points prod at it unless a holdout set shows that it may be worse.
# Usage: retrain.sh NAME TARGET TRAINING_FILE HOLDOUT_FILE RUN_ID
set -eu
name=$1 target=$2 training=$3 holdout=$4 run=$5

events=$(dnn train "$training" --name "$name" --target "$target" --request-id "$run" --json)
version=$(printf '%s\n' "$events" | tail -n 1 | python3 -c 'import json, sys; print(json.load(sys.stdin)["version"])')
dnn models alias "$name:$version" prod --if-not-worse "$holdout"
