#!/bin/sh
# Writes halod(1), compressed, from the program's own --help. Usage: make-man-page.sh PROGRAM OUT.gz
set -eu
program=$1

commands() {
    "$program" --help | awk '/^  halod [a-z]/ { print $2 }'
}

# Turns one command's help into a subsection.
as_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" | awk '
        function end_example() { if (in_example) print ".EE\n.nh"; in_example = 0 }
        /^Usage: / { print ".SS \"" substr($0, 8) "\""; next }
        /^$/ { end_example(); print ".PP"; in_flag = 0; next }
        /^  \\-/ {
            split($0, parts, /  +/)
            print ".TP\n\\fB" parts[2] "\\fR\n\\&" parts[3]
            in_flag = 1
            next
        }
        /^ / && in_flag { sub(/^ +/, "") }
        /^ / && !in_example { print ".EX"; in_example = 1 }
        { print "\\&" $0 }
        END { end_example() }'
}

page() {
    cat <<HEAD
.TH HALOD 1 "" "$("$program" --version)" "User Commands"
.nh
.ad l
.SH NAME
halod \\- keep very large arrays resident, and smooth them on request
.SH SYNOPSIS
.B halod
.I COMMAND
.RI [ OPERANDS ]
.RI [ FLAGS ]
.br
.B halod
.BR \\-\\-help " | " \\-\\-version
.SH DESCRIPTION
halod holds arrays on GPUs or in host memory, and filters them with the results of
.BR scipy.ndimage .
A server takes jobs over HTTP, and describes its API at /v1/openapi.json.
Its dashboard is at /.
.PP
Sizes read as 24GB, 1.5GiB, 512M or 1e9: MB is 10^6, and MiB and a bare M are 2^20.
Times read as 500ms, 30s, 5m or seconds.
.SH COMMANDS
HEAD
    for command in $(commands); do
        "$program" "$command" --help | as_roff
    done
    cat <<'TAIL'
.SH EXIT STATUS
0 on success, 2 for an invalid argument, and 1 for any other failure.
.SH FILES
.TP
.I /etc/default/halod
The variables that halod.service and halod\-worker.service start with.
.TP
.I /var/lib/halod
Their data directory.
.TP
.I /usr/share/doc/halod
The manual, which starts at README.md.
TAIL
}

text=$(page)
printf '%s\n' "$text" | gzip -9n >"$2"
