#!/bin/sh
# The agent of the recorded repositories. It leaves jobs in many states, until ~/go exists.
cat > ~/"prompt.$GIT_AGENT_ID"
if [ "$GIT_AGENT_STAGE" = review ]; then
	[ -e ~/go ] || [ "$GIT_AGENT_ID" != in-review ] || { touch meddled ~/reviewing; sleep 600; }
	echo '{"verdict": "pass", "summary": "Fine"}' > "$GIT_AGENT_OUTBOX/verdict.json"
	exit
fi
echo "$GIT_AGENT_ID" >> "$GIT_AGENT_ID.txt"
echo "Note of $GIT_AGENT_ID" > "$GIT_AGENT_OUTBOX/handoff.md"
rm -f bad
[ ! -e ~/go ] || exit 0
case $GIT_AGENT_ID in
asking) echo 'Which colour?' > "$GIT_AGENT_OUTBOX/question.md" ;;
failing) touch bad ;;
crashing) exit 3 ;;
in-code) touch ~/coding; sleep 600 ;;
esac
