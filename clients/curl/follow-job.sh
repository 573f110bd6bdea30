#!/bin/sh
# Queues the job in a JSON file, reports its progress each second, and prints it once it has ended.
# Usage: follow-job.sh JOB.json
set -eu
url=${HALOD_URL:-http://127.0.0.1:8787}

job=$(curl -sS "$url/v1/jobs" --data-binary "@$1")
while [ "$(printf %s "$job" | jq .done)" = false ]; do
    printf %s "$job" | jq -r '"\(.id) is \(.state), \(.progress * 100 | floor)%"' >&2
    job=$(curl -sS "$url/v1/jobs/$(printf %s "$job" | jq -r .id)?wait=1s")
done
printf '%s\n' "$job"
printf %s "$job" | jq -e '.state == "succeeded"' >/dev/null
