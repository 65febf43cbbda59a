#!/bin/sh
# A stand-in for a coding agent, for the tour and the README. It has no model behind it: it reads its
# prompt, and writes a small script named after the job. For the job 'bye' its first try is broken.
prompt=$(cat)
case $prompt in
*"some colour"*"The answer"*) ;;
*"some colour"*) echo 'Which colour should it be?' > "$GIT_AGENT_OUTBOX/question.md" && exit ;;
esac
if [ "$GIT_AGENT_ID $GIT_AGENT_ROUND" = 'bye 1' ]; then
	echo 'echo "bye' > bye.sh
else
	echo "echo \"$GIT_AGENT_ID\"" > "$GIT_AGENT_ID.sh"
fi
echo "Wrote $GIT_AGENT_ID.sh"
