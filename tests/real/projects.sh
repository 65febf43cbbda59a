# An npm project and a Cargo workspace: three jobs each build and test at once, with no step by hand.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"

# Each job's tests wait until those of all three have started.
three_jobs() {
	commit_all
	git agent init
	shell_agent "$1"
	git agent run one two three -m task
	git agent merge --all
	[ "$(git status --short)" = '?? .ithyno.toml' ]
	no_jobs_left
}

mkdir greeter meeting
git config --global agent.writable ~/meeting
echo '{"name": "greeter", "version": "1.0.0"}' > greeter/package.json
echo 'exports.greet = name => `hello ${name}`' > greeter/index.js
new_repository web
npm pack --silent ../greeter
echo '{"name": "web", "scripts": {"test": "node --env-file=.env --test"}}' > package.json
npm install --silent --offline ./greeter-1.0.0.tgz
printf 'node_modules/\n.env\n' > .gitignore
echo .env > .worktreeinclude
echo "MEETING=$HOME/meeting" > .env
rm -r node_modules
cat > server.test.js <<'JS'
const { greet } = require('greeter'), fs = require('fs'), { env } = process
require('node:test')('it serves on its own port', { timeout: 90000 }, async () => {
  const server = require('http').createServer((_, reply) => reply.end(greet(env.GIT_AGENT_ID))).listen(env.GIT_AGENT_PORT)
  fs.writeFileSync(`${env.MEETING}/${env.GIT_AGENT_ID}`, '')
  while (fs.readdirSync(env.MEETING).length < 3) await new Promise(wake => setTimeout(wake, 50))
  const answer = await fetch(`http://localhost:${env.GIT_AGENT_PORT}`)
  require('assert').equal(await answer.text(), `hello ${env.GIT_AGENT_ID}`)
  server.close()
})
JS
three_jobs 'echo "require(\"node:test\")(\"it loads\", () => require(\"greeter\"))" > $GIT_AGENT_ID.test.js'
[ "$(find . -name '*.test.js' -not -path './.git/*' | wc -l)" = 4 ]

cd
rm meeting/*
new_repository rust
printf '[workspace]\nresolver = "3"\nmembers = ["shapes", "app"]\n' > Cargo.toml
echo target/ > .gitignore
cargo new -q --lib shapes
cargo new -q app
echo 'shapes = { path = "../shapes" }' >> app/Cargo.toml
cat >> app/src/main.rs <<'RUST'
#[test]
fn it_builds_beside_the_others() {
    let meeting = std::path::Path::new(env!("HOME")).join("meeting");
    std::fs::write(meeting.join(env!("GIT_AGENT_ID")), "").unwrap();
    while meeting.read_dir().unwrap().count() < 3 {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
}
RUST
cargo generate-lockfile --offline
three_jobs 'mkdir -p app/tests; echo "#[test] fn adds() { assert_eq!(shapes::add(1, 2), 3) }" > app/tests/$GIT_AGENT_ID.rs'
[ "$(find app/tests -name '*.rs' | wc -l)" = 3 ]
