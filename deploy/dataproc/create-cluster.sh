#!/usr/bin/env bash
# Creates a Dataproc cluster of GPU nodes that runs halod. Further arguments go to `gcloud dataproc clusters create`.
# Usage: create-cluster.sh NAME REGION gs://BUCKET/PREFIX HALOD.deb [FLAG]...
# Variables: NODES (2), MACHINE (g2-standard-48), GPU (nvidia-l4), GPUS (4, on each node), NFS (HOST:/SHARE),
# USER_ID (10001)
set -euo pipefail
if (($# < 4)) || [[ $3 != gs://?* || ! -f $4 ]]; then
    sed -n '2,5s/^# //p' "$0" >&2
    exit 2
fi
name=$1 region=$2 prefix=${3%/} package=$4
shift 4

secret=halod-$name
if ! gcloud secrets describe "$secret" >/dev/null 2>&1; then
    openssl rand -hex 32 | gcloud secrets create "$secret" --data-file=-
fi
# Jobs may write under data/ alone, and so cannot change what a new node runs as root.
gcloud storage cp "$(dirname "$0")/init.sh" "$prefix/setup/init.sh"
gcloud storage cp "$package" "$prefix/setup/halod.deb"

# Secure Boot would refuse the driver that Google's action builds.
gcloud dataproc clusters create "$name" \
    --region="$region" \
    --image-version=2.2-debian12 \
    --num-workers="${NODES:-2}" \
    --worker-machine-type="${MACHINE:-g2-standard-48}" \
    --worker-accelerator="type=${GPU:-nvidia-l4},count=${GPUS:-4}" \
    --worker-boot-disk-type=pd-ssd \
    --no-shielded-secure-boot \
    --scopes=cloud-platform \
    --initialization-actions="gs://goog-dataproc-initialization-actions-$region/gpu/install_gpu_driver.sh,$prefix/setup/init.sh" \
    --initialization-action-timeout=60m \
    --metadata="halod-package=$prefix/setup/halod.deb,halod-secret=$secret,halod-bucket=$prefix/data/${NFS:+,halod-nfs=$NFS}${USER_ID:+,halod-uid=$USER_ID}" \
    "$@"
