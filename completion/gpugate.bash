# Bash completion for gpugate and gpugate-fabric. Commands, flags and their values come from the program itself.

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
    local words=() word line section name value text command='' commands='' flags='' positional='' config=()
    local -A value_of=() help_of=()
    local entry='^  ([^ ]+)( [^ ]+)? *(.*)$'
    COMPREPLY=()

    # Bash makes three words of --level=deep.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do [ "$word" = = ] || words+=("$word"); done
    [ "$current" != = ] || current=
    [ "$previous" != = ] || previous=${words[*]: -1}

    while IFS= read -r line; do
        [[ $line != [A-Z]*: ]] || section=$line
        [[ ${section:-} == Subcommands: && $line =~ $entry ]] && commands+=" ${BASH_REMATCH[1]}"
    done < <("$program" --help 2>/dev/null)
    name=
    for word in "${words[@]}"; do
        [[ -n $command || $name == --config || "$commands " != *" $word "* ]] || command=$word
        [ "$name" != --config ] || config=(--config "${word/#\~\//$HOME/}")
        name=$word
    done

    section=
    while IFS= read -r line; do
        [[ $line != [A-Z]*: ]] || section=$line
        [[ $line =~ $entry ]] || continue
        name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]# } text=${BASH_REMATCH[3]}
        [ "$section" != Positionals: ] || { positional=$name && help_of[$name]=$text; }
        [ "$section" = Options: ] || continue
        for word in ${name//,/ }; do
            flags+=" $word"
            value_of[$word]=$value help_of[$word]=$text
        done
    done < <("$program" ${command:+"$command"} --help 2>/dev/null)

    value=
    [[ $previous != -* ]] || value=${value_of[$previous]:-}
    if [ "$previous" = --only ] && [ -n "$value" ]; then
        _gpugate_offer "$(_gpugate_checks "$program" "${config[@]}")" "${current##*,}" "${current%"${current##*,}"}"
    elif [[ $value == FILE* || $value == CONFIG ]]; then
        _gpugate_files "$current"
    elif [ "$value" = LEVEL ]; then
        # Only `check` spells the levels out.
        text=$("$program" check --help 2>/dev/null | sed -n 's/^  --level LEVEL *//p')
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
