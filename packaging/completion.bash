# shellcheck shell=bash
# Completes the commands and options of uroce and uroced from their own --help, and anything else as a file.

_uroce() {
  local current=${COMP_WORDS[COMP_CWORD]} typed=("$1") word help choices
  # Only names that the help lists are passed on, so completing never runs a command.
  help=$("$1" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word != -- ]] || return 0
    [[ ${help#*$'\nCommands:'} != "$help" && ${help#*$'\nCommands:'} == *$'\n'"  $word "* ]] || continue
    typed+=("$word")
    help=$("${typed[@]}" --help 2>/dev/null)
  done
  if [[ $current == -* ]]; then
    choices=$(sed -n 's/^  \(-[^ ]*,\)\?\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
  else
    choices=$(sed -n '/^Commands:/,$ s/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _uroce uroce uroced
