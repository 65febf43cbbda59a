# `wrap = ["srun"]` on a real two-node Slurm, with one back end of the guard inside it.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
[ -n "${SLURM_CONF-}" ] || exec "$HERE/slurm" bash "$0" "$@"
. "$HERE/lib.sh"
use_guard "$1"
new_repository project
printf 'wrap = ["srun"]\njobs = 4\n[[check]]\nrun = "test -n \\"$SLURM_JOB_ID\\""\n' > .ithyno.toml
commit_all
git agent trust

shell_agent 'echo $SLURMD_NODENAME > $GIT_AGENT_ID.node; echo trespass > $GIT_AGENT_ROOT/README || sleep 1'
git agent run j1 j2 j3 j4 j5 j6 -m task --merge
[ "$(cat ./*.node | wc -l) $(sort -u ./*.node | xargs) $(cat README)" = '6 n1 n2 start' ]
no_jobs_left

shell_agent 'setsid sleep 4321 & touch started; sleep 4321'
cluster_is_idle='[ -z "$(squeue --noheader)$(pgrep -fx "sleep 4321")" ]'

# Two run, and the third waits in Slurm's queue.
git agent run a b c -m task --detach
eventually '[ "$(squeue --noheader | wc -l) $(find .worktrees -name started | wc -l)" = "3 2" ]'
git agent stop --all
eventually "$cluster_is_idle"

exits 1 git -c agent.timeout=4s agent run late -m task
[ "$(field late reason)" = timeout ]
eventually "$cluster_is_idle"

git-agent run killed -m task &
eventually '[ -f .worktrees/killed/started ]'
kill -9 $!
eventually "$cluster_is_idle"
[ "$(field killed state)" = interrupted ]
