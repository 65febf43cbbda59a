# The guard's tests, run by someone who isn't root. The argument is the test program, under $SOURCE.
# shellcheck shell=bash source=tests/real/lib.sh
. "$HERE/lib.sh"
# That user may not be able to reach the build folder.
cp "$SOURCE/$1" tests
cp "$(command -v git-agent)" .
chmod 755 .
setpriv --reuid=nobody --regid=nogroup --clear-groups env GIT_AGENT_UNDER_TEST="$PWD/git-agent" PATH=/usr/bin:/bin \
	./tests guard:: --include-ignored --skip reftable | tee /dev/stderr | grep 'ok. [1-9][0-9]* passed'
