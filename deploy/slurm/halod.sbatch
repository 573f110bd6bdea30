#!/usr/bin/env bash
# Starts halod on an allocation, with one worker for each GPU, runs jobs in order, and stops it.
#   sbatch --nodes=4 --gpus-per-node=8 halod.sbatch JOB.json...
# Submit it from a directory that all nodes share. Jobs import and export files there, and each one's outcome goes to
# halod-SLURM_JOB_ID-N.json. It needs halod (or $HALOD), curl and jq. HALOD_* variables reach halod.
#SBATCH --job-name=halod
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --output=halod-%j.log
set -euo pipefail

fail() {
    echo "halod.sbatch: $1" >&2
    exit 1
}

[[ -n ${SLURM_JOB_ID:-} && $# -gt 0 ]] || fail "usage: sbatch --nodes=N --gpus-per-node=G halod.sbatch JOB.json..."
halod=${HALOD:-halod}
for program in "$halod" curl jq; do
    command -v "$program" >/dev/null || fail "there is no program $program on $(hostname); put it on the PATH"
done
for request; do
    [[ -r $request ]] || fail "cannot read the job $request"
done

# This script's own count is of all the node's GPUs. A step has only those that were asked for, and counts them itself.
unset SLURM_GPUS_ON_NODE
# The last task of a job array has the array's own number, which would name all its tasks.
this_job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || this_job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
shared=$(mktemp -d "$PWD/.halod-$SLURM_JOB_ID-XXXXXX")
# The catalog and the spill need a node's own disk.
scratch=${SLURM_TMPDIR:-${TMPDIR:-/tmp}}/${shared##*/.}
server='' workers=''

on_every_node() {
    srun --nodes="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --cpu-bind=none "$@"
}

count_workers() {
    local gpus=${SLURM_GPUS_ON_NODE:-0}
    echo "${HALOD_WORKERS:-$((gpus > 0 ? gpus : 1))}"
}

# A cancelled job can start no further step, so each node clears up after itself. mkdir refuses a name that someone
# else has taken.
run_workers() {
    local directory=$1
    mkdir -m 0700 "$directory" || exit
    ((${SLURM_GPUS_ON_NODE:-0} == 0)) || export HALOD_BACKEND=${HALOD_BACKEND:-cuda}
    "${@:2}" --workers="$(count_workers)" --data-dir="$directory" &
    trap 'kill $! 2>/dev/null' TERM
    local status
    while wait $!; status=$?; kill -0 $! 2>/dev/null; do :; done
    rm -rf "$directory"
    exit "$status"
}

tear_down() {
    trap '' TERM INT
    [[ -z $server ]] || { kill "$server" && wait "$server"; } 2>/dev/null || true
    # This signals the job's steps, and not this script. srun would answer SIGTERM by killing them.
    [[ -z $workers ]] || { scancel --signal=TERM "$this_job" && wait "$workers"; } 2>/dev/null || true
    rm -rf "$shared" "$scratch-server"
    # One node's failure has the others killed before they can clear up.
    [[ -z $workers ]] || on_every_node --overlap --immediate=10 rm -rf "$scratch-worker" 2>/dev/null || true
}
trap tear_down EXIT
trap 'exit 1' TERM INT

check_running() {
    kill -0 "$server" 2>/dev/null || fail "the server has stopped; its reason is above"
    kill -0 "$workers" 2>/dev/null || fail "the workers have stopped; their reason is above"
}

# The token stays off the command line, where other users would see it.
call() {
    curl --silent --show-error --noproxy '*' --max-time 120 --header "@$shared/header" "$url$1" "${@:2}"
}

od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >"$shared/token"
echo "Authorization: Bearer $(<"$shared/token")" >"$shared/header"
export HALOD_TOKEN_FILE=$shared/token HALOD_SERVER_FILE=$shared/server.json
# Nothing outlives the allocation but what a job exports, so no copies are kept unless a place is given for them.
export HALOD_BLOCK_DIR=${HALOD_BLOCK_DIR:-none} HALOD_FILES_ROOT=${HALOD_FILES_ROOT:-$PWD}
unset HALOD_SERVER

count=$(on_every_node bash -c "$(declare -f count_workers); count_workers" | jq --slurp add)
mkdir -m 0700 "$scratch-server"
"$halod" serve --listen=0.0.0.0:0 --workers=0 --backend=cpu --data-dir="$scratch-server" &
server=$!
on_every_node --kill-on-bad-exit bash -c "$(declare -f count_workers run_workers); run_workers \"\$@\"" bash \
    "$scratch-worker" "$halod" worker &
workers=$!

until [[ -e $HALOD_SERVER_FILE ]]; do
    check_running
    sleep 0.1
done
url=$(jq -r .url "$HALOD_SERVER_FILE")
until call /v1/cluster:waitForWorkers --data "{\"count\": $count, \"timeout\": 1}" | jq -e '.error == null' >/dev/null; do
    check_running
    ((SECONDS < 600)) || fail "$count workers did not join in ten minutes; check that the nodes reach $url"
done
echo "halod.sbatch: $count workers on $SLURM_JOB_NUM_NODES nodes, at $url"

number=0
for request; do
    outcome=halod-$SLURM_JOB_ID-$((++number)).json
    call '/v1/jobs?wait=5s' --data-binary "@$request" >"$outcome"
    while id=$(jq -er 'select(.done == false).id' "$outcome"); do
        check_running
        call "/v1/jobs/$id?wait=5s" >"$outcome"
    done
    [[ $(jq -r .state "$outcome") == succeeded ]] || fail "$request: $(jq -c .error "$outcome")"
    echo "halod.sbatch: $request succeeded; see $outcome"
done
