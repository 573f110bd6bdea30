#!/usr/bin/env bash
# Installs a .deb, runs the main job from its units, and purges it. All that happens in a private view of this system,
# whose changes are held in memory. What it finds goes to files in the current folder.
# Usage: try-deb.sh [DEB]   Without one, it only tries whether such a view can be had.
set -euo pipefail

in_private_view() {
    mkdir -p layers
    mount -t tmpfs none layers
    for folder in /usr /etc /var; do
        layer=$PWD/layers$folder
        mkdir -p "$layer/changes" "$layer/work"
        mount -t overlay none -o "lowerdir=$folder,upperdir=$layer/changes,workdir=$layer/work" "$folder"
    done
    mount -t tmpfs none /run # Hides a running systemd from the package's scripts.
    [[ -z $1 ]] || try "$1"
}

setting() {
    sed -n "s/^$2=-\?//p" "/usr/lib/systemd/system/$1.service"
}

# As systemd would: as the unit's user, with its variables and then those of its file.
start() {
    local user words
    user=$(setting "$1" User)
    install -d -o "$user" "/var/lib/$(setting "$1" StateDirectory)"
    mapfile -t words < <(
        setting "$1" Environment | tr ' ' '\n'
        grep ^HALOD_ "$(setting "$1" EnvironmentFile)"
        setting "$1" ExecStart | tr ' ' '\n'
    )
    setpriv --reuid "$user" --regid "$user" --init-groups env -i -C / PATH=/usr/bin "${words[@]}" &
    started=("$!" "${started[@]}")
}

try() {
    started=()
    trap 'kill "${started[@]}" 2>/dev/null || true' EXIT
    dpkg --path-include='/usr/share/*' --no-triggers --install "$1" # Slim images leave out manuals.
    printf 'HALOD_%s\n' LISTEN=127.0.0.1:0 SERVER_FILE=/var/lib/halod/server.json BACKEND=cpu WORKERS=1 \
        >>/etc/default/halod
    start halod
    start halod-worker
    timeout 90 sh -c 'until [ -e /var/lib/halod/server.json ]; do sleep 0.05; done'
    HALOD_URL=$(jq -r .url /var/lib/halod/server.json)
    export HALOD_URL no_proxy=127.0.0.1
    curl -sS --fail-with-body "$HALOD_URL/v1/cluster:waitForWorkers" -d '{"count": 2, "timeout": "90s"}'
    /usr/share/doc/halod/clients/curl/reference-job.sh 300
    curl -sS "$HALOD_URL/v1/jobs?wait=90s" -d '{"input": "smoothed", "steps": [{"op": "checksum"}]}' >job.json
    for pid in "${started[@]}"; do
        kill "$pid"
        wait "$pid"
    done
    started=()
    MANWIDTH=1000 man --warnings -E ascii halod >man.txt 2>man-warnings.txt
    dpkg --no-triggers --purge halod
    ls -d /usr/bin/halod /etc/default/halod /var/lib/halod/* >left.txt 2>/dev/null || true
}

exec unshare --mount --propagation private bash -euo pipefail -c "$(declare -f); in_private_view \"\$0\"" "${1-}"
