# shellcheck shell=bash
# Completion for halod. It asks the program's --help, so it knows every command and flag of the installed version.

# Prints a line for each of a command's flags: its name, the placeholder of its value, and its help, between tabs.
_halod_flags() {
    "$1" "$2" --help 2>/dev/null | awk -F '  +' '
        /^  --/ { split($2, usage, " "); printf "\n%s\t%s\t%s", usage[1], usage[2], $3 }
        /^     / { printf " %s", $2 }'
}

_halod() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} flags about words=
    local choices='([a-z0-9]+, )*[a-z0-9]+ or [a-z0-9]+'
    if ((COMP_CWORD == 1)); then
        words="$("$1" --help | awk '/^  halod [a-z]/ { print $2 }') --help --version"
    else
        # Bash cuts --flag=value into three words.
        if [[ $word == = ]]; then
            word=
        elif [[ $before == = ]]; then
            before=${COMP_WORDS[COMP_CWORD - 2]}
        fi
        flags=$(_halod_flags "$1" "${COMP_WORDS[1]}")
        about=$(awk -F '\t' -v flag="$before" '$1 == flag && $2 { print $2 ": " $3 }' <<<"$flags")
        if [[ $about =~ ^(NAME|LEVEL|FORMAT|LIST):\ (.*:\ )?($choices)($|:|\ \() ]]; then
            words=${BASH_REMATCH[3]//,/}
            words=${words/ or / }
        elif [[ -z $about && $word == -* ]]; then
            words="$(grep -oE '^--[a-z-]+|--no-[a-z]+' <<<"$flags") --help"
        fi
    fi
    # With no reply, the shell completes a file's name.
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _halod halod
