#!/bin/sh
# A stand-in for a coding agent, for the tour and the README. It has no model behind it. It writes a small
# script named after the job, and for the job 'bye' its first try is broken. Its plan is always the same.
prompt=$(cat)
if [ "$GIT_AGENT_STAGE" = plan ]; then
	cat > "$GIT_AGENT_OUTBOX/plan.toml" << 'END'
[[job]]
id = "hello"
task = "Write a greeting"

[[job]]
id = "bye"
task = "Write a farewell"
after = ["hello"]
check = ["sh bye.sh"]
END
	exit
fi
case $GIT_AGENT_ID:$prompt in
paint:*"The answer"*) ;;
paint:*) echo 'Which colour should it be?' > "$GIT_AGENT_OUTBOX/question.md" && exit ;;
esac
name=${GIT_AGENT_ID%.*}
if [ "$name $GIT_AGENT_ROUND" = 'bye 1' ]; then
	echo 'echo "bye' > bye.sh
else
	echo "echo \"$name\"" > "$name.sh"
fi
echo "Wrote $name.sh" | tee "$GIT_AGENT_OUTBOX/summary.md"
