# Bash completion for git-agent. `git agent install` puts it in place.
# shellcheck shell=bash

__git_agent_candidates() {
	git-agent __complete -- "$@" 2>/dev/null | cut -f1
}

# Git's own completion calls this for `git agent`, with `words` and `cword` set.
_git_agent() {
	local found
	# shellcheck disable=SC2154
	found=$(__git_agent_candidates "${words[@]:0:$cword}" "$cur")
	if [ -n "$found" ]; then
		__gitcomp_nl "$found"
	fi
}

__git_agent_direct() {
	mapfile -t COMPREPLY < <(__git_agent_candidates "${COMP_WORDS[@]:0:COMP_CWORD+1}")
}

complete -o default -F __git_agent_direct git-agent
