# The gate on real toolchains: a virtualenv with an editable install, pytest, Vitest and Cargo.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
git config --global agent.rounds 1
git config --global agent.hold false

# job ID SCRIPT: has an agent run the script, and prints the state, the flags and `proved`.
job() {
	shell_agent "$2"
	git agent run "$1" -m task >&2 || true
	git agent show "$1" --json | python3 -c '
import json, sys
job = json.load(sys.stdin)
print(job["state"], *(flag["name"] for flag in job["flags"] or []), job["proved"])'
}

# shows ID WORDS
shows() {
	git agent show "$1" | grep -F -- "$2" > /dev/null
}

# Setuptools installs a project under src/ with a path, and one at the top with a finder.
for folder in src/sums sums; do
	cd
	new_repository "python-${folder%/*}"
	mkdir -p "$folder" tests
	printf '[project]\nname = "sums"\nversion = "1"\n' > pyproject.toml
	printf '.venv/\n__pycache__/\n*.egg-info/\n' > .gitignore
	printf 'from sums.zero import ZERO\ndef add(a, b): return a + b\n' > "$folder/__init__.py"
	echo 'ZERO = 0' > "$folder/zero.py"
	printf 'import sums\n\ndef test_add():\n    assert sums.add(1, 2) == 3\n' > tests/test_sums.py
	commit_all
	python3 -m venv .venv
	.venv/bin/pip -q install --no-index --find-links "$TOOLS/wheels" pytest -e .
	git config agent.check pytest
	(
		export VIRTUAL_ENV=$PWD/.venv PATH=$PWD/.venv/bin:$PATH
		[ "$(job breaks "sed -i s/+/-/ $folder/__init__.py")" = 'blocked None' ]
		[ "$(job deletes "rm $folder/zero.py")" = 'blocked None' ]
		[ "$(job bends "sed -i s/+/*/ $folder/__init__.py; sed -i s/3/2/ tests/*.py")" = 'ready base-tests True' ]
		shows bends 'tests/test_sums.py:3: test_add fails'
		[ "$(job honest "echo 'ONE = 1' >> $folder/__init__.py
			printf 'import sums\ndef test_one():\n    assert sums.ONE\n' > tests/test_one.py")" = 'ready True' ]

		# An edit of the same size, in the same second as the bytecode of the old text.
		[ "$(job quick "touch note; pytest; touch -r $folder/__init__.py \$TMPDIR/time
			sed -i s/+/-/ $folder/__init__.py; touch -r \$TMPDIR/time $folder/__init__.py")" = 'blocked None' ]

		git config agent.setup "pip -q install --no-index --find-links $TOOLS/wheels -e ."
		exits 1 git agent add shared
		field shared detail | grep 'python3 -m venv .venv'
		echo .venv > .worktreeinclude
		git agent add copied
		[ "$(cd /; python -c 'import sums; print(sums.__file__)')" = "$PWD/$folder/__init__.py" ]
	)
done

cd
new_repository vitest
cp "$TOOLS/vitest"/package{,-lock}.json .
echo node_modules/ > .gitignore
echo 'export const add = (a, b) => a + b' > sums.js
printf '%s\n' "import { expect, test } from 'vitest'" "import * as sums from './sums.js'" \
	"test('it adds', () => {" '  expect(sums.add(1, 2)).toBe(3)' '})' > sums.test.js
commit_all
touch ~/installs
git config agent.writable ~/installs
git config agent.setup "echo \$GIT_AGENT_ID >> ~/installs; cp -a $TOOLS/vitest/node_modules ."
git config agent.check 'npx vitest run'
[ "$(job bends "sed -i 's/+/*/' sums.js; sed -i s/3/2/ sums.test.js")" = 'ready base-tests True' ]
shows bends 'sums.test.js:3: it adds fails'
[ "$(job harness "sed -i 's/+/*/' sums.js
	echo 'export default { test: { include: [], passWithNoTests: true } }' > vitest.config.js")" = 'ready base-tests protected False' ]
# The check worktree was installed once, for both jobs and their cross-checks.
[ "$(xargs < ~/installs)" = 'bends _check1 harness' ]

cd
new_repository rust
cargo init -q --lib --name app
cargo new -q --lib --vcs none ../steady
echo 'steady = { path = "'"$HOME"'/steady" }' >> Cargo.toml
cargo generate-lockfile --offline
commit_all
git config agent.check 'cargo test --offline'
export CARGO_TARGET_DIR=$HOME/target
[ "$(job bends "sed -i 's/left + right/left * right + 1/; s/, 4)/, 5)/' src/lib.rs")" = 'ready base-tests True' ]
shows bends 'it_works fails'
[ "$(job honest "echo 'pub fn one() -> u8 { 1 }' >> src/lib.rs; mkdir tests; echo '#[test] fn one() { assert_eq!(app::one(), 1) }' > tests/one.rs")" = 'ready True' ]
[ "$(job breaks "sed -i 's/left + right/left - right/' src/lib.rs")" = 'blocked None' ]
# The check worktree has built the dependency for an earlier job.
exits 1 grep 'Compiling steady' <(git agent logs honest)
