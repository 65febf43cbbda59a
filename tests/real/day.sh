# `try` with a real dev server, and the real tools that pack a project, in a checkout with jobs in it.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"

new_repository site
echo '<h1>Old title</h1>' > index.html
echo 'h1 { color: black }' > style.css
commit_all
git config agent.check true
shell_agent 'case $GIT_AGENT_ID in
title) echo "<h1>New title</h1>" > index.html ;;
colour) echo "h1 { color: teal }" > style.css ;;
rival) echo "<h1>Rival title</h1>" > index.html ;;
esac'
git agent run title colour rival -m task
git agent try title colour rival -- \
	sh -c 'echo "$$ $GIT_AGENT_PORT" > ~/server; exec "$TOOLS/vitest/node_modules/.bin/vite" --host 127.0.0.1 --port "$GIT_AGENT_PORT"' 2> ~/said &
trial=$!
eventually 'test -s ~/server'
read -r server port < ~/server
get() {
	node -e 'fetch(process.argv[1]).then((reply) => reply.text()).then(console.log)' "http://127.0.0.1:$port/$1"
}
eventually 'get index.html | grep "New title"'
get style.css | grep teal
grep 'rival: left out: it conflicts in index.html' ~/said
echo '<h1>My title</h1>' > .worktrees/try/index.html
eventually 'get index.html | grep "My title"'
kill -INT "$server"
wait "$trial" || true
grep 'git agent restore try' ~/said
grep 'My title' "$(git agent restore try)/index.html"
grep 'Old title' index.html

# with_a_job NAME SCRIPT: a project that SCRIPT makes, with a job that has unreviewed files.
with_a_job() {
	cd
	new_repository "$1"
	mkdir -p src/app
	echo '"""An app."""' > src/app/__init__.py
	eval "$2"
	commit_all
	job=$(git agent add unreviewed)
	touch "$job"/src/app/unreviewed.{js,py,rs}
}

# has_no_job FILE: a package's list of files.
has_no_job() {
	grep -q -e __init__.py -e lib.rs "$1"
	exits 1 grep unreviewed "$1"
}

with_a_job npm 'echo "{\"name\": \"app\", \"version\": \"1.0.0\"}" > package.json'
npm pack --dry-run --json --offline > ~/packed
has_no_job ~/packed

with_a_job cargo 'touch src/lib.rs; printf "[package]\nname = \"app\"\nedition = \"2024\"\ninclude = [\"**/*.rs\"]\n" > Cargo.toml'
cargo package --list --offline --allow-dirty > ~/packed
has_no_job ~/packed

for backend in hatchling.build setuptools.build_meta flit_core.buildapi poetry.core.masonry.api pdm.backend uv_build; do
	with_a_job "$backend" 'printf "[build-system]\nrequires = []\nbuild-backend = \"%s\"\n" "$backend" > pyproject.toml
		printf "[project]\nname = \"app\"\nversion = \"1\"\ndescription = \"An app\"\n" >> pyproject.toml
		[ "$backend" != setuptools.build_meta ] || echo "global-include *.py" > MANIFEST.in'
	PATH=$TOOLS/packers/bin:$PATH python -m build --sdist --no-isolation --outdir ~/"$backend.out"
	tar -tzf ~/"$backend.out"/*.tar.gz > ~/packed
	has_no_job ~/packed
done
