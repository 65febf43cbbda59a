# One real client as a planner whose first plan is sent back, and as the judge of two attempts.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
client=$1
new_repository project
model '[
	{"sh": "touch scribble; printf \"[[job]]\\nname = 1\\n\" > $GIT_AGENT_OUTBOX/plan.toml"},
	{"text": "Planned."},
	{"sh": "printf \"[[job]]\\nid = \\\"part\\\"\\ntask = \\\"Do a part\\\"\\n\" > $GIT_AGENT_OUTBOX/plan.toml"},
	{"text": "Planned again."}
]'
git agent plan goal -m 'Reach the goal' --agent "$client" || { git agent logs goal; false; }
grep -q 'line 2: unknown field' ~/requests
[ "$(field goal reason) $(field goal dirty)" = 'plan False' ]
git agent approve goal

shell_agent 'seq "${GIT_AGENT_ID#*.}" > work'
git config agent.review "$client"
pass='{"sh": "echo {\\\"verdict\\\": \\\"pass\\\"} > $GIT_AGENT_OUTBOX/verdict.json"}, {"text": "Reviewed."}'
model "[$pass, $pass,"'
	{"sh": "echo {\\\"best\\\": \\\"B\\\", \\\"summary\\\": \\\"Fuller\\\"} > $GIT_AGENT_OUTBOX/verdict.json"},
	{"text": "Judged."}
]'
git agent run part --attempts 2 -j 1 || { git agent logs part; false; }
grep -q 'Attempt B' ~/requests
git agent show part | grep 'part.2 by script (chosen): the judge chose it: Fuller'
git agent merge part
[ "$(xargs < work)" = '1 2' ]
