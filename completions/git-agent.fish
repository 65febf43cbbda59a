# Fish completion for git-agent, which fish also uses for `git agent`.
function __git_agent_candidates
    set -l partial (commandline -ct)
    git-agent __complete -- (commandline -opc) "$partial" 2>/dev/null
end

complete -c git-agent -f -a '(__git_agent_candidates)'
complete -c git-agent -s F -l file -r -F
