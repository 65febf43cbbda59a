# Fish completion for git-agent. It is also read at start-up, from vendor_conf.d, because fish 3.6.0
# never looks for the completion of a git subcommand.
function __git_agent_candidates
    set -l partial (commandline -ct)
    git-agent __complete -- (commandline -opc) "$partial" 2>/dev/null
end

complete -c git-agent -f -a '(__git_agent_candidates)'
complete -c git-agent -s F -l file -r -F
complete -c git -n '__fish_git_using_command agent' -f -a '(__git_agent_candidates)'
complete -c git -n '__fish_git_using_command agent' -s F -l file -r -F
