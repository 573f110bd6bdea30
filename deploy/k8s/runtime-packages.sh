#!/usr/bin/env bash
# Prints the Debian packages that hold the system libraries which these programs load. The image takes its list from
# here, since the names change with each release of the distribution.
set -euo pipefail
# halod loads GDAL by itself. dpkg knows each library under one of /lib and /usr/lib, and complains of the other.
{ ldd "$@" && /sbin/ldconfig -p | grep 'libgdal\.so\.'; } |
    sed -n 's|.* => \(/usr\)\?\(/lib/[^ ]*\).*|\2\n/usr\2|p' | sort -u |
    { xargs dpkg-query --search 2>/dev/null || true; } | grep -v '^diversion' | cut -d: -f1 | sort -u
