# Bash completion for gpugate and gpugate-fabric. Commands, flags and their values come from the program itself.

# _gpugate_help PROGRAM [COMMAND]: "section|names|value|text" for each entry of its help. Newer CLI11 has its headings in
# capitals, pads between a short and a long name, and wraps the text.
_gpugate_help() {
    local line section='' entry=''
    local heading='^([A-Za-z]+):$' more='^ {20,}(.*)$' first='^ +(-[^ ,], *)?([^ ]+)( [^ ]+)? *(.*)$'
    while IFS= read -r line; do
        line=${line% }
        if [[ $line =~ $heading ]]; then
            section=${BASH_REMATCH[1],,}
        elif [[ $line =~ $more ]]; then
            [[ $entry == *'|' ]] || entry+=' '
            entry+=${BASH_REMATCH[1]}
        elif [[ $line =~ $first ]]; then
            entry+=$'\n'"$section|${BASH_REMATCH[1]// /}${BASH_REMATCH[2]}|${BASH_REMATCH[3]# }|${BASH_REMATCH[4]}"
        fi
    done < <("$@" --help 2>/dev/null)
    printf '%s\n' "${entry#$'\n'}"
}

# The list that a help text starts with, as in "passive, quick, standard, deep; by default the config's".
_gpugate_choices() {
    local pattern='^[a-z0-9-]+((, | or )[a-z0-9-]+)+([;:,]|$)' list
    [[ $1 =~ $pattern ]] || return 0
    list=${BASH_REMATCH[0]// or / }
    echo "${list//[,;:]/}"
}

# A check that does not exist is refused, with a list of those that do, before any GPU is touched.
_gpugate_checks() {
    local refusal
    refusal=$("$1" check "${@:2}" --only '????????????' 2>&1)
    [[ $refusal != *"the checks are "* ]] || _gpugate_choices "${refusal##*the checks are }"
}

# _gpugate_offer WORDS CURRENT [PREFIX]
_gpugate_offer() {
    local word words
    read -ra words <<<"$1"
    for word in "${words[@]}"; do [[ $word != "$2"* ]] || COMPREPLY+=("${3:-}$word"); done
}

_gpugate_files() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$1")
}

_gpugate() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3
    local words=() word section name value text command='' commands='' flags='' positional='' config=()
    local -A value_of=() help_of=()
    COMPREPLY=()

    # Bash makes three words of --level=deep.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [ "$word" = = ] || words+=("$word"); done
    [ "$current" != = ] || current=
    [ "$previous" != = ] || previous=${words[*]: -1}

    while IFS='|' read -r section name _; do
        [ "$section" != subcommands ] || commands+=" $name"
    done < <(_gpugate_help "$program")
    name=
    for word in "${words[@]}"; do
        [[ -n $command || $name == --config || "$commands " != *" $word "* ]] || command=$word
        [ "$name" != --config ] || config=(--config "${word/#\~\//$HOME/}")
        name=$word
    done

    while IFS='|' read -r section name value text; do
        [ "$section" != positionals ] || { positional=$name && help_of[$name]=$text; }
        [ "$section" = options ] || continue
        for word in ${name//,/ }; do
            flags+=" $word"
            value_of[$word]=$value help_of[$word]=$text
        done
    done < <(_gpugate_help "$program" ${command:+"$command"})

    value=
    [[ $previous != -* ]] || value=${value_of[$previous]:-}
    if [ "$previous" = --only ] && [ -n "$value" ]; then
        _gpugate_offer "$(_gpugate_checks "$program" "${config[@]}")" "${current##*,}" "${current%"${current##*,}"}"
    elif [[ $value == FILE* || $value == CONFIG ]]; then
        _gpugate_files "$current"
    elif [ "$value" = LEVEL ]; then
        # Only `check` spells the levels out.
        text=$(_gpugate_help "$program" check | sed -n 's/^options|--level|LEVEL|//p')
        _gpugate_offer "$(_gpugate_choices "$text")" "$current"
    elif [ -n "$value" ]; then
        _gpugate_offer "$(_gpugate_choices "${help_of[$previous]}")" "$current"
    elif [[ $current == -* ]]; then
        _gpugate_offer "$flags" "$current"
    elif [ -z "$command" ]; then
        _gpugate_offer "$commands" "$current"
    elif [ "$positional" = FILE ]; then
        _gpugate_files "$current"
    else
        text=${positional:+$(_gpugate_choices "${help_of[$positional]}")}
        for word in "${words[@]}"; do [[ " $text " != *" $word "* ]] || text=; done
        _gpugate_offer "${text:-$flags}" "$current"
    fi
    return 0
}

complete -F _gpugate gpugate gpugate-fabric
