# Completion for dpm. Commands and options are read from its --help, so they are always this version's.
_dpm() {
  local dpm=$1 word=$2 command=${COMP_WORDS[1]} choices
  if [[ $word == -* ]]; then
    ((COMP_CWORD > 1)) || command=
    choices=$("$dpm" ${command:+"$command"} --help 2>/dev/null | grep -oE '^  -[^ ]+' | tr , ' ')
  elif ((COMP_CWORD == 1)); then
    choices=$("$dpm" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\).*/\1/p')
  elif [[ $command == kill ]]; then
    choices=$("$dpm" ps 2>/dev/null | grep -owE '[0-9a-f]{16}' | sort -u)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _dpm dpm dpm.openmpi dpm.mpich
