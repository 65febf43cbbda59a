# Real husky with lint-staged, the real pre-commit tool and GPG signatures, under one back end of the guard.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
use_guard "$1"
git config --global agent.rounds 1
git config --global agent.check true
gpg --batch --passphrase '' --quick-generate-key 'Tester <tester@example.com>' ed25519
git config --global commit.gpgSign true

# The project's formatter changes "untidy" to "tidy", and refuses "broken". The user has a stash.
prepare() {
	printf '#!/bin/sh\nsed -i s/untidy/tidy/ "$@"\n! grep broken "$@"\n' > format
	chmod +x format
	commit_all
	echo mine >> README
	git stash -q
	cp .git/config ~/config-before
}

# Lands the job `good`, and has the hook refuse the job `bad`.
conclude() {
	git agent run good -m task --merge || { git agent logs good; false; }
	[ "$(cat own.txt left.txt | xargs)" = 'tidy tidy' ]
	shell_agent 'echo broken > bad.txt'
	exits 1 git agent run bad -m task
	field bad detail | grep broken
	[ "$(git log --format=%G? | sort -u) $(git stash list | wc -l)" = 'G 1' ]
	cmp .git/config ~/config-before
	cd
}

new_repository husky
echo node_modules/ > .gitignore
echo '{"scripts": {"prepare": "husky"}, "lint-staged": {"*.txt": "./format"}}' > package.json
install="cp -a $TOOLS/hook-tools/node_modules . && npm run prepare"
sh -c "$install"
echo 'npx --no lint-staged' > .husky/pre-commit
git config agent.setup "$install"
prepare
# With a partly staged file, lint-staged goes by way of the stash.
shell_agent 'echo untidy > own.txt; echo one >> README; git add -A; echo two >> README; git commit -m "Add own"; echo untidy > left.txt'
conclude

new_repository pre-commit
echo 'repos: [{repo: local, hooks: [{id: format, name: format, entry: ./format, language: script, files: txt$}]}]' > .pre-commit-config.yaml
"$TOOLS/python-tools/bin/pre-commit" install
prepare
# This tool fails a commit whose files it has changed, and the next try passes.
shell_agent 'echo untidy > own.txt; git add -A; git commit -m "Add own" || git commit -am "Add own"; echo untidy > left.txt'
conclude
