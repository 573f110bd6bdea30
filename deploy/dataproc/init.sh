#!/usr/bin/env bash
# A Dataproc initialisation action: halod's server on the master, and its workers on every other node, under systemd.
# It takes these keys from the cluster's metadata; create-cluster.sh sets them.
#   halod-package   gs:// URI of the .deb
#   halod-secret    Secret Manager secret that holds the token
#   halod-nfs       HOST:/SHARE for durable arrays and users' files. Without it, arrays are lost with a node.
#   halod-bucket    gs:// prefix that jobs may import from and export to
#   halod-uid       The user halod's id on every node (10001)
set -euo pipefail

fail() {
    echo "halod: $1" >&2
    exit 1
}

# A value goes into a file of settings, where a quote or a new line would be syntax.
metadata() {
    local value
    value=$(/usr/share/google/get_metadata_value "attributes/$1" 2>/dev/null) || value=
    [[ $value != *[^[:alnum:]_.:/@+=~-]* ]] || fail "the metadata $1 is \"$value\"; use only letters, digits and _.:/@+=~-"
    echo "$value"
}

required() {
    local value
    value=$(metadata "$1") || exit
    echo "$value"
    [[ -n $value ]] || fail "the cluster has no metadata $1; create it with --metadata $1=$2"
}

# Other actions, and the image's own updates, may hold apt's lock or catch a mirror out.
apt_get() {
    local try
    for try in 1 2 3 4 5; do
        DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=120 -qq -y "$@" && return
        sleep $((try * 5))
    done
    fail "apt-get $* failed; a cluster without public addresses needs Cloud NAT to reach Debian's packages"
}

# Google's GPU action turns MIG on for an A100 or H100 and makes no slices, which leaves CUDA without that device.
# Slices that someone has made are left alone.
turn_off_empty_mig() {
    local index current pending
    [[ $(nvidia-smi -L) != *MIG-* ]] || return 0
    while IFS=', ' read -r index current pending; do
        [[ $current == Enabled || $pending == Enabled ]] || continue
        nvidia-smi -i "$index" -mig 0 || fail "cannot turn MIG off for GPU $index; see nvidia-smi's error above"
    done < <(nvidia-smi --query-gpu=index,mig.mode.current,mig.mode.pending --format=csv,noheader)
    [[ $(nvidia-smi --query-gpu=mig.mode.current --format=csv,noheader) != *Enabled* ]] ||
        fail "MIG is still on, and the GPUs have no slices; restart this node, and run this action again"
}

role=$(required dataproc-role Master)
master=$(required dataproc-master HOST)
package=$(required halod-package gs://BUCKET/halod.deb)
secret=$(required halod-secret NAME)
nfs=$(metadata halod-nfs)
bucket=$(metadata halod-bucket)
worker_count=$(metadata dataproc-worker-count)
uid=$(metadata halod-uid)
uid=${uid:-10001}
[[ $uid =~ ^[1-9][0-9]*$ ]] || fail "the metadata halod-uid is \"$uid\"; give a number above 0"

if [[ $role == Master && $(hostname -s) != "${master%%.*}" ]]; then
    echo "halod: the server runs on $master, and not on this standby master"
    exit
fi

# NFS knows users by number. The package would take each node's first free one, and nodes differ in what they have.
if ! getent passwd halod >/dev/null; then
    useradd --uid "$uid" --user-group --home-dir /var/lib/halod --no-create-home --shell /usr/sbin/nologin halod ||
        fail "cannot add the user halod as $uid; set the metadata halod-uid to a free number"
fi
[[ -z $nfs || $(id -u halod) == "$uid" ]] ||
    fail "the image has the user halod as $(id -u halod), not $uid; set the metadata halod-uid to that"

downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT
gcloud storage cp "$package" "$downloads/halod.deb"
apt_get update
apt_get install --no-install-recommends "$downloads/halod.deb" ${nfs:+nfs-common}

gcloud secrets versions access latest --secret="$secret" >"$downloads/token"
install -D -m 0640 -g halod "$downloads/token" /etc/halod/token
settings=(HALOD_TOKEN_FILE=/etc/halod/token HALOD_STOP_GRACE=80s HALOD_VM_CREDENTIALS=google)

if [[ -n $nfs ]]; then
    mkdir -p /srv/halod
    grep -q ' /srv/halod ' /etc/fstab || echo "$nfs /srv/halod nfs defaults,_netdev 0 0" >>/etc/fstab
    mountpoint -q /srv/halod || mount /srv/halod
    # Clusters may share a volume, but not their blocks.
    blocks=/srv/halod/blocks-$(required dataproc-cluster-uuid UUID)
    install -d -o halod -g halod "$blocks" /srv/halod/files
fi

if [[ $role == Master ]]; then
    unit=halod
    settings+=(HALOD_LISTEN=0.0.0.0:8787 HALOD_WORKER_PORT=8788 "HALOD_BLOCK_DIR=${blocks:-none}")
    [[ $worker_count == 0 ]] || settings+=(HALOD_WORKERS=0)
    [[ -z $nfs ]] || settings+=(HALOD_FILES_ROOT=/srv/halod/files)
    [[ -z $bucket ]] || settings+=("HALOD_ALLOW_BUCKET=$bucket")
else
    unit=halod-worker
    settings+=("HALOD_SERVER=http://$master:8787")
fi
# On a node with an NVIDIA device, a missing driver is an error and no reason to use the CPU.
if [[ $role != Master ]] && grep -qsx 0x10de /sys/bus/pci/devices/*/vendor; then
    settings+=(HALOD_BACKEND=cuda)
fi

if nvidia-smi -L &>/dev/null; then
    turn_off_empty_mig
fi

printf '%s\n' "${settings[@]}" >/etc/default/halod
systemctl enable "$unit"
systemctl restart "$unit"
# A wrong setting ends the unit at once, and should fail the cluster's creation.
sleep 2
systemctl is-active --quiet "$unit" || fail "$unit did not start: $(journalctl --no-pager -n 20 -u "$unit")"
