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

# Nothing that Slurm does to a stage costs its job the one round that it has.
git config agent.rounds 1
shell_agent 'touch $GIT_AGENT_ID.done'
SLURM_EXPORT_ENV=NONE git agent run unexported -m task
git cat-file -e agent/unexported:unexported.done

scontrol update PartitionName=all State=DRAIN
git agent run drained -m task 2> ~/said &
eventually 'grep -q "held off.*refused or cancelled" ~/said'
scontrol update PartitionName=all State=UP
wait $!

slow='test -f $GIT_AGENT_STAGE.began || { touch $GIT_AGENT_STAGE.began; sleep 4321; }'
shell_agent "$slow"
git agent run cancelled -m task --check 'test -f $TMPDIR/began || { touch $TMPDIR/began; sleep 4321; }' &
for stage in code check; do
	eventually "pgrep -fx 'sleep 4321' && git agent list | grep 'cancelled.*$stage'"
	scancel --user "$(id -un)"
	eventually '! pgrep -fx "sleep 4321"'
done
wait $!
git config --unset agent.rounds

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
