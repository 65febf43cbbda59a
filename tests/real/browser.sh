# The pages in real Chromium, by what a user does and sees. browser.js has the steps.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
new_repository project
seq -f 'value_%g = 1' 40 > app.py
commit_all
git config agent.check 'test ! -f ~/slow || sleep 4'
shell_agent 'markup="<img src=x onerror=alert(1)><script>alert(2)</script>"
cd "$GIT_AGENT_OUTBOX"
case $GIT_AGENT_ID in
asks) test -f ../asked || { touch ../asked; echo "Which colour?" > question.md; exit; } ;;
held) echo "Be kind" > ../AGENTS.md ;;
main-job)
	test -f ../uv.lock && { sed -i "1i import os" ../app.py; printf "# Follow-up 1\nBecause of the timeout.\n" > replies.md; exit; }
	sed -i "s/value_20 = 1/value_20 = 2/; s/value_21 = 1/value_21 = 3/" ../app.py
	seq 3000 > ../uv.lock
	echo Notes > ../NOTES.md ;;
markup)
	printf "%s\n\033[31m\342\200\256hidden\n" "$markup" | tee summary.md "../<b onclick=alert(3)>.html" evidence/page.html
	echo "<svg xmlns=\"http://www.w3.org/2000/svg\" onload=\"alert(4)\"/>" > evidence/picture.svg
	echo iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg== | base64 -d > evidence/shot.png ;;
huge) mkdir ../data; cd ../data; seq 100000 > a.txt; seq 400 | xargs touch; exit ;;
esac
test "$GIT_AGENT_ID" = main-job || date +%N > "../$GIT_AGENT_ID.txt"'
git config agent.readable ~/slow
NODE_PATH=$TOOLS/browser/node_modules node "$HERE/browser.js"
