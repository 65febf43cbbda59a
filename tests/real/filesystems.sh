# Reflinks on XFS, worktrees on another filesystem, a full disk, and folders that can't be written.
# shellcheck shell=bash source=tests/real/lib.sh disable=SC2016
. "$HERE/lib.sh"
mkdir xfs small
trap 'cd; umount --lazy xfs small' EXIT
truncate -s 400M image
mkfs.xfs -q -m reflink=1 image
mount -o loop image xfs
mount -t tmpfs -o size=4m tmpfs small

used() {
	sync -f .
	df --output=used -k . | tail -n 1
}
new_repository xfs/project
echo '*.bin' | tee .gitignore > .worktreeinclude
commit_all
head -c 100M /dev/urandom > model.bin
before=$(used)
git agent add a b c d
[ $(($(used) - before)) -lt 20000 ]
cmp model.bin .worktrees/d/model.bin
echo changed >> .worktrees/d/model.bin
cmp model.bin .worktrees/a/model.bin

cd
new_repository project
echo '*.db' > .gitignore
commit_all
git config agent.worktreeDir ~/xfs/worktrees
shell_agent 'echo work > $GIT_AGENT_ID.txt; echo data > kept.db; ln -s kept.db link.db'
git agent run far near -m task
git agent merge near
cp -a ~/xfs/worktrees/far ~/copy
git agent drop far
eventually '[ -z "$(ls -A ~/xfs/worktrees)" ]'
git agent restore far
diff -r --no-dereference ~/copy ~/xfs/worktrees/far

cd
new_repository small/project
git agent add full
head -c 1M /dev/urandom | tee ~/precious > .worktrees/full/precious
cat /dev/zero > ../ballast || true
exits 128 git agent drop full
cmp ~/precious .worktrees/full/precious
rm ../ballast
git agent drop full
cmp ~/precious "$(git agent restore full)/precious"

# Root can write anywhere, so the rest is an ordinary user's. The object store is sealed first: after
# any other try it may already hold all that saving needs.
mkdir -p ~/user/bin
cp "$(command -v git-agent)" ~/user/bin
cp ~/.gitconfig ~/user
chown -R nobody ~/user
chmod 755 ~
cd ~/user
setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME="$PWD" PATH="$PWD/bin:/usr/bin:/bin" bash -eux -c '
	git init -q project && cd project && git commit -q --allow-empty -m start
	git agent add job
	mkdir .worktrees/job/sealed && echo work > .worktrees/job/sealed/file && chmod 555 .worktrees/job/sealed
	refused_without() {
		chmod a-w "$@"
		git agent drop job && exit 1
		chmod u+w "$@"
		git agent show job --json | grep "\"path\": \""
	}
	refused_without -R .git/objects
	refused_without .worktrees
	git agent drop job && git agent __sweep && git agent restore job
	grep work .worktrees/job/sealed/file
	git agent drop job && git agent gc --now && git agent __sweep
	for _ in $(seq 100); do [ -n "$(find .git -name sealed)" ] || exit 0; sleep 0.1; done
	exit 1'
