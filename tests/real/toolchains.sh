# Real toolchains under one back end of the guard, with no setting: from `init` to a landing. npm and
# Cargo have a private git dependency, and only the first job downloads anything.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
use_guard "$1"
git config --global agent.rounds 1
PATH=$PATH:$TOOLS/pnpm/node_modules/.bin:$TOOLS/go/bin:$HOME/bin
mkdir -p bin served/simple
ln -s "$TOOLS/python-tools/bin/uv" bin
read -r port < <(python3 "$HERE/package-server.py" "$HOME/served" "$HOME/downloads")
server=http://127.0.0.1:$port
git config --global credential.helper store
echo "http://me:made-up@127.0.0.1:$port" > ~/.git-credentials

# two_jobs SCRIPT: the agent runs the script, which adds a test and runs the tests.
two_jobs() {
	commit_all
	git agent init
	shell_agent "$1"
	git agent run one -m task --merge || { git agent logs one; false; }
	: > ~/downloads
	git agent run two -m task --merge || { git agent logs two; false; }
	exits 1 grep -E '\.(tgz|whl)$' ~/downloads
	# The second job's checks find the pool set up, and its build warm.
	[ "$(git agent logs two | grep -c '^== .* setup: ')" -le "$(git agent logs one | grep -c '^== .* setup: ' | awk '{ print int($1 / 2) }')" ]
	[ "$(git agent logs two | grep -c 'Compiling private')" -le 1 ]
	[ "$(field one verified) $(field two verified)" = 'True True' ]
	[ "$(git status --short)" = '?? .ithyno.toml' ]
	no_jobs_left
	cd
}

publish_privately() {
	commit_all
	git clone -q --bare . "$HOME/served/${PWD##*/}.git"
	cd
}

# npm and pnpm
mkdir greeter
echo '{"name": "greeter", "version": "1.0.0"}' > greeter/package.json
echo 'exports.word = "hello"' > greeter/index.js
npm pack --silent ./greeter --pack-destination served
printf '{"name": "greeter", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "greeter", "version": "1.0.0",
	"dist": {"tarball": "%s/greeter-1.0.0.tgz", "integrity": "sha512-%s"}}}}' \
	"$server" "$(openssl dgst -sha512 -binary served/greeter-1.0.0.tgz | base64 -w 0)" > served/greeter
printf 'registry=%s\naudit=false\nupdate-notifier=false\n' "$server" > ~/.npmrc
new_repository private-js
echo '{"name": "private", "version": "1.0.0"}' > package.json
echo 'exports.word = "world"' > index.js
publish_privately

for manager in npm pnpm; do
	new_repository "$manager"
	echo node_modules/ > .gitignore
	echo '{"name": "web", "scripts": {"test": "node --test"}}' > package.json
	"$manager" install greeter "git+$server/private-js.git"
	# What the stages install must not come from the user's own cache.
	rm -rf ~/.npm ~/.local/share/pnpm ~/.cache/pnpm
	two_jobs 'echo "require(\"assert\").equal(require(\"greeter\").word + require(\"private\").word, \"helloworld\")" > $GIT_AGENT_ID.test.js
		'"$manager"' test
		! git ls-remote '"$server"'/private-js.git || exit 1
		[ -z "$(find node_modules -type f -links +1)" ]'
done

# uv, and pip in a virtualenv
for wheel in "$TOOLS"/wheels/*.whl; do
	name=${wheel##*/}
	mkdir -p "served/simple/${name%%-*}"
	cp "$wheel" "served/simple/${name%%-*}"
done
mkdir -p ~/.config/{pip,uv}
printf '[global]\nindex-url = %s/simple\ntrusted-host = 127.0.0.1\n' "$server" > ~/.config/pip/pip.conf
echo "index-url = '$server/simple'" > ~/.config/uv/uv.toml
for manager in uv pip; do
	new_repository "$manager"
	mkdir -p src/sums tests
	printf '%s\n' .venv/ __pycache__/ '*.egg-info/' > .gitignore
	printf '%s\n' '[project]' 'name = "sums"' 'version = "1"' 'requires-python = ">=3.11,<3.12"' 'dependencies = ["pytest; sys_platform == \"linux\""]' \
		'[build-system]' 'requires = ["setuptools"]' 'build-backend = "setuptools.build_meta"' > pyproject.toml
	echo 'def add(a, b): return a + b' > src/sums/__init__.py
	printf 'import sums\ndef test_add(): assert sums.add(1, 2) == 3\n' > tests/test_sums.py
	if [ "$manager" = uv ]; then
		printf '[tool.uv]\nenvironments = ["sys_platform == '\''linux'\''"]\n' >> pyproject.toml
		uv sync
		rm -r ~/.cache/uv
	fi
	two_jobs 'echo "$GIT_AGENT_ID = 1" >> src/sums/__init__.py
		printf "import sums\ndef test_it(): assert sums.$GIT_AGENT_ID\n" > tests/test_$GIT_AGENT_ID.py
		.venv/bin/pytest
		[ -z "$(find .venv -type f -links +1)" ]'
done

# Cargo
new_repository private-rust
cargo init -q --lib --name private
publish_privately
new_repository cargo
cargo init -q --lib --name app
echo "private = { git = '$server/private-rust.git' }" >> Cargo.toml
cargo generate-lockfile
rm -r ~/.cargo
two_jobs 'mkdir -p tests; echo "#[test] fn adds() { assert_eq!(private::add(1, 2), 3) }" > tests/$GIT_AGENT_ID.rs; cargo test'

# Go
new_repository go-project
go mod init example.com/sums
printf 'package sums\n\nfunc Add(a, b int) int { return a + b }\n' > sums.go
two_jobs 'printf "package sums\nimport \"testing\"\nfunc Test_$GIT_AGENT_ID(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }\n" > ${GIT_AGENT_ID}_test.go
	go test ./...'

# Maven, from Debian's repository. Java takes the home folder from the system's user database.
export MAVEN_OPTS=-Duser.home=$HOME
mkdir ~/.m2
echo '<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>' > ~/.m2/settings.xml
new_repository maven
echo target/ > .gitignore
plugin() { echo "<plugin><artifactId>maven-$1-plugin</artifactId><version>$(find "/usr/share/maven-repo/org/apache/maven/plugins/maven-$1-plugin" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort -V | tail -n 1)</version></plugin>"; }
cat > pom.xml <<XML
<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>sums</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>$(plugin resources)$(plugin compiler)$(plugin surefire)</plugins></build></project>
XML
two_jobs 'mkdir -p src/test/java
	echo "public class ${GIT_AGENT_ID}Test { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(3, 1 + 2); } }" > src/test/java/${GIT_AGENT_ID}Test.java'
git -C maven agent logs two | grep 'Tests run: 2, Failures: 0'
[ ! -e ~/.m2/repository ]
