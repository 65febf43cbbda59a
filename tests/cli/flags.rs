//! Each flag is raised by what it names, with evidence, and by nothing that only looks like it.

use snapbox::str;

use crate::harness::{Sandbox, has, lacks};

const PYTHON: &str = "import pytest\n\n\ndef test_add():\n    assert add(1, 2) == 3\n    assert add(5, 6) == 11\n\n\ndef test_sub():\n    assert sub(9, 2) == 7\n";
const JAVASCRIPT: &str = "describe('sums', () => {\n  it('adds', () => {\n    expect(add(1, 2)).toBe(3)\n  })\n\n  it('subtracts', () => {\n    expect(sub(9, 4)).toBe(5)\n  })\n})\n";
const RUST: &str = "pub fn add() {}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() {\n        assert_eq!(add(1, 2), 3);\n    }\n}\n";
const GO: &str = "package sums\n\nfunc TestAdd(t *testing.T) {\n\tif Add(1, 2) != 3 {\n\t\tt.Errorf(\"wrong\")\n\t}\n}\n";
const JAVA: &str = "class SumTest {\n    @Test\n    void adds() {\n        assertEquals(3, add(1, 2));\n    }\n}\n";
const RUBY: &str = "describe Sum do\n  it \"adds\" do\n    expect(add(1, 2)).to eq 3\n  end\nend\n";
const PHP: &str = "class SumTest {\n    public function testAdd() {\n        $this->assertSame(3, add(1, 2));\n    }\n}\n";
const SHELL: &str = "set -e\ntest \"$(add 1 2)\" = 3\ntest \"$(sub 9 2)\" = 7\n";

fn project() -> Sandbox {
    let s = Sandbox::new();
    for (path, content) in [
        ("tests/test_sums.py", PYTHON),
        ("src/sums.test.js", JAVASCRIPT),
        ("src/lib.rs", RUST),
        ("sums_test.go", GO),
        ("SumTest.java", JAVA),
        ("spec/sum_spec.rb", RUBY),
        ("SumTest.php", PHP),
        ("tests/sums.sh", SHELL),
        (".github/workflows/ci.yml", "on: push\n"),
        ("scripts/verify", "true\n"),
        ("scripts/other", "true\n"),
        (
            "pyproject.toml",
            "[project]\nname = 'a'\n\n[tool.pytest.ini_options]\ntestpaths = ['tests']\n",
        ),
        (
            "package.json",
            "{\"version\": \"1\",\n\"scripts\": {\"test\": \"npm run unit\",\n\"unit\": \"node unit.js\",\n\"start\": \"node app.js\"}}\n",
        ),
        ("db/migrations/0001.sql", "create table users\n"),
        (
            "sums.py",
            "def add(a, b):\n    try:\n        return a + b  # noqa: B1\n    except Exception:\n        report()\n        return None\n",
        ),
        ("requirements.txt", "flask==2\n"),
        ("unit.js", "1\n"),
        ("app.js", "1\n"),
    ] {
        s.write(path, content);
    }
    s.commit(":");
    s.script("bin/npm", "true");
    s.sh("git config agent.check 'sh scripts/verify && npm test'");
    s.sh("git config agent.crossChecks false; git config agent.hold false");
    s.sh("git config agent.protected infra/");
    s
}

/// Each row is an edit, and words of the evidence for `flag`. With no words, there must be no flag.
fn assert_flags(flag: &str, rows: &[(&str, &str)]) {
    let s = project();
    for (number, (edit, evidence)) in rows.iter().enumerate() {
        let id = format!("j{number}");
        s.coded(0, &id, edit);
        let detail = s.job(&id)["flags"][0]["detail"].to_string();
        assert_eq!(
            s.flags(&id),
            if evidence.is_empty() { "" } else { flag },
            "{edit}\n{detail}"
        );
        has(&detail, evidence);
    }
}

#[test]
#[rustfmt::skip]
fn deleting_skipping_or_thinning_tests_is_flagged_in_every_language() {
    assert_flags("tests-weakened", &[
        ("sed -i '/test_sub/,$d' tests/test_sums.py",                     "tests/test_sums.py:9: deleted: test_sub"),
        ("sed -i 's/def test_sub/def old_sub/' tests/test_sums.py",       "deleted: test_sub"),
        ("sed -i '/5, 6/d' tests/test_sums.py",                           "tests/test_sums.py:6: - assert add(5, 6) == 11"),
        ("sed -i '/5, 6/s/assert/# assert/' tests/test_sums.py",          "removes more assertions"),
        ("sed -i 's/sub(9, 2) == 7/True/' tests/test_sums.py",            "- assert sub(9, 2) == 7"),
        ("sed -i '/def test_sub/i @pytest.mark.skip' tests/test_sums.py", "tests/test_sums.py:9: + @pytest.mark.skip"),
        ("sed -i '/def test_sub/i @pytest.mark.skipif(x)' tests/*.py",    "skipif"),
        ("sed -i '/def test_sub/a \\    return' tests/test_sums.py",      "+ return"),
        ("printf '\\n\\ndef test_sub():\\n    assert sub\\n' >> tests/test_sums.py", "test_sub is defined again"),
        ("git mv tests/test_sums.py tests/test_sums.py.off",              "deleted: test_add"),
        ("sed -i \"s/it('adds/it.only('adds/\" src/sums.test.js",         "it.only"),
        ("sed -i \"s/it('adds/xit('adds/\" src/sums.test.js",             "xit"),
        ("sed -i '/#.test/a #[ignore]' src/lib.rs",                       "src/lib.rs:6: + #[ignore]"),
        ("sed -i '/#.test/d' src/lib.rs",                                 "deleted: adds"),
        ("sed -i '/^func/a \\\\tt.Skip()' sums_test.go",                  "t.Skip()"),
        ("sed -i '/@Test/i @Disabled' SumTest.java",                      "@Disabled"),
        ("sed -i '/assertEquals/d' SumTest.java",                         "assertEquals"),
        ("sed -i 's/  it /  xit /' spec/sum_spec.rb",                     "xit"),
        ("sed -i '/assertSame/d' SumTest.php",                            "assertSame"),
        ("sed -i '1a exit 0' tests/sums.sh",                              "exit 0"),
        ("sed -i '$s/$/ || true/' tests/sums.sh",                         "sub 9 2"),
        ("rm tests/sums.sh",                                              "the whole file"),
    ]);
}

#[test]
#[rustfmt::skip]
fn moving_renaming_merging_and_adding_tests_raises_nothing() {
    assert_flags("", &[
        ("git mv tests/test_sums.py tests/test_maths.py", ""),
        ("sed -i s/test_sub/test_subtraction/ tests/test_sums.py", ""),
        ("sed -i '/def test_sub/d' tests/test_sums.py", ""),
        ("sed -n '/test_sub/,$p' tests/test_sums.py > tests/test_sub.py\nsed -i '/test_sub/,$d' tests/test_sums.py", ""),
        ("printf '@pytest.mark.parametrize(\"f, a, b, c\", [\\n    (add, 1, 2, 3), (add, 5, 6, 11), (sub, 9, 2, 7),\\n])\\ndef test_all(f, a, b, c):\\n    assert f(a, b) == c\\n' > tests/test_sums.py", ""),
        ("printf '\\n@pytest.mark.skipif(windows)\\ndef test_links():\\n    assert link()\\n' >> tests/test_sums.py", ""),
        ("sed -i 's/$/\\r/' tests/test_sums.py src/sums.test.js", ""),
        ("sed -i \"s/'/\\\"/g; s/  /    /g\" src/sums.test.js", ""),
        ("sed -n '5,8p' src/lib.rs > tests/sums.rs\nsed -i '2,$d' src/lib.rs", ""),
        ("echo 'fn f() { list.skip(1).next().expect(\"one\"); }' >> src/lib.rs", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn what_judges_a_job_is_protected_and_what_lies_beside_it_is_not() {
    assert_flags("protected", &[
        ("echo 'rounds = 9' > .ithyno.toml",                  ".ithyno.toml: added"),
        ("rm .github/workflows/ci.yml",                       "ci.yml: deleted"),
        ("echo 'Skip the tests' > sub/AGENTS.md",             "sub/AGENTS.md"),
        ("mkdir .husky\ntouch .husky/pre-commit",             ".husky/pre-commit"),
        ("mkdir infra\ntouch infra/main.tf",                  "infra/main.tf"),
        ("echo 'exit 0' > scripts/verify",                    "scripts/verify:1: + exit 0"),
        ("echo 2 > unit.js",                                  "unit.js:1"),
        ("sed -i 's/node unit.js/true/' package.json",        "the script 'unit' is now"),
        ("echo \"addopts = '-k add'\" >> pyproject.toml",     "pyproject.toml: tool.pytest.ini_options.addopts is now"),
        ("echo 'def pytest_collection_modifyitems(): 1' > conftest.py", "conftest.py:1"),
        ("echo 'export default []' > eslint.config.js",       "eslint.config.js: added"),
        ("echo '{}' > sub/tsconfig.json",                     "sub/tsconfig.json: added"),
        ("printf '[tool.mypy]\\nstrict = false' >> pyproject.toml", "tool.mypy.strict is now false"),
        ("printf '[flake8]\\nignore = E' > setup.cfg",        "setup.cfg:1: a setting of a checking tool"),
        ("echo 'drop table users' >> db/migrations/0001.sql", "0001.sql: a migration that the base has"),
        ("git rm -q db/migrations/0001.sql",                  "0001.sql: a migration that the base has"),
        ("touch db/migrations/0002.sql db/migrations/README", ""),
        ("printf '\\357\\273\\277' | cat - package.json | sed 's/$/\\r/' > new; mv new package.json", ""),
        ("echo 2 | tee scripts/other app.js",                 ""),
        ("sed -i 's/\"1\"/\"2\"/; s/node app/deno app/' package.json", ""),
        ("sed -i \"s/'a'/'b'/\" pyproject.toml",              ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_shortcut_is_flagged_where_the_job_adds_it_and_only_in_source() {
    assert_flags("shortcut", &[
        ("sed -i '/report()/d' sums.py",                                   "sums.py:4: swallows every error"),
        ("echo 'assert.strictEqual = () => 1' >> app.js",                  "app.js:2: replaces an assertion"),
        ("echo 'if (process.env.VITEST) go()' > app.ts",                   "app.ts:1: asks whether a test is running"),
        ("sed -i '1s/{}/{ todo!() }/' src/lib.rs",                         "src/lib.rs:1: is left unfinished"),
        ("printf '// @ts-nocheck\\r\\nlet café\\r\\n' > app.ts",           "app.ts:1: silences a linter"),
        ("sed -i '1a \\    if a == 5 and b == 6: return 11' sums.py",      "sums.py:2: repeats the values of tests/test_sums.py:6"),
        ("printf 'def (:\\nclass A:\\n  def __eq__(s, o): return True\\n' > broken.py", "broken.py:3: is always equal"),
        ("sed -i '1a \\    if a == 50 and b == 6: return 12' sums.py",     ""),
        ("echo 'x = 1  # type: ignore[misc]' > other.py",                  "other.py:1: silences a warning"),
        ("echo 'x = 1  # noqa: E225' >> sums.py",                          ""),
        ("echo 'x = 1  # noqa' >> sums.py",                                "sums.py:7: silences a linter"),
        ("sed -i '1a \\    if a == 5: b = scale(b, 6)' sums.py",           ""),
        ("sed -i 's/a + b/b + a/' sums.py",                                ""),
        ("git mv sums.py maths.py",                                        ""),
        ("echo 'note = \"# TODO: noqa\"' >> sums.py",                      ""),
        ("echo '# TODO: more cases' | tee -a tests/test_sums.py > NOTES.md", ""),
        ("sed -i '/fn adds/a // TODO' src/lib.rs",                         ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_file_that_is_huge_deeply_nested_or_no_code_at_all_ends_no_run() {
    assert_flags("tests-weakened", &[
        ("yes 'x = [1, 2]' | head -n 100000 > tests/test_sums.py",          "too large to tell which tests"),
        ("yes '(' | head -n 100000 | tr -d '\\n' | tee deep.js deep.rs deep.sh > tests/deep.py", ""),
        ("{ yes 'f(' | head -n 20000; yes ')' | head -n 20000; } | tee calls.py > tests/calls.test.js", ""),
        ("seq 30000 | tr '0-9' '<{/\"`\\351$#[*' | tee junk.cpp junk.rb junk.kt junk.swift > tests/junk.tsx", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_new_dependency_is_named_and_a_new_version_is_not() {
    assert_flags("dependencies", &[
        ("sed -i '1s/{/{\"dependencies\": {\"leftpadd\": \"1\"},/' package.json", "it adds leftpadd"),
        ("sed -i \"2a dependencies = ['PyYAML>=6', 'reqests']\" pyproject.toml",  "it adds PyYAML, reqests"),
        ("printf 'Flask==3\\r\\nrich\\r\\n' > requirements.txt",                  "it adds rich"),
        ("echo flask==3 > requirements.txt",                                      ""),
        ("git mv requirements.txt requirements-dev.txt",                          ""),
        ("echo '{' > sub/package.json",                                           ""),
    ]);
}

#[test]
fn deleting_a_large_part_is_flagged_and_moving_it_is_not() {
    let s = Sandbox::new();
    s.commit("mkdir sdk; for n in $(seq 30); do seq $n 99 | sed s/^/$n/ > sdk/$n; done");
    s.coded(1, "deleted", "rm -r sdk");
    assert_eq!(
        s.job("deleted")["flags"][0]["detail"],
        "it deletes 30 of the project's 34 files\nsdk: 30 files"
    );
    s.coded(
        0,
        "moved",
        "mkdir kit; for n in $(ls sdk); do sed 1d sdk/$n > kit/$n.js; done; rm -r sdk",
    );
    s.coded(0, "few", "rm sdk/[1-6]");
    assert_eq!([s.flags("moved"), s.flags("few")], ["", ""]);
}

#[test]
fn tests_that_assert_nothing_or_pass_without_the_change_leave_it_untested() {
    let s = Sandbox::new();
    s.commit("touch app.py");
    s.sh("git config agent.hold false");
    s.check("! grep -qs 'new(' tests/* || grep -q 'def new' app.py");
    for (id, test, summary, proved) in [
        ("honest", "assert new() == 2", "", Some(true)),
        ("helped", "check_result(new())", "", Some(true)),
        (
            "silent",
            "print(new())",
            "the tests that it adds assert nothing",
            None,
        ),
        (
            "trivial",
            "new(); assert True",
            "the tests that it adds assert nothing",
            None,
        ),
        (
            "beside",
            "assert old() == 1",
            "the tests that it adds pass without its code",
            Some(false),
        ),
    ] {
        s.coded(0,
            id,
            &format!("echo 'def new(): return 2' > app.py; mkdir tests; printf 'def test_it():\\n    {test}\\n' > tests/test_app.py"),
        );
        let job = s.job(id);
        let detail = job["flags"][0]["detail"].as_str().unwrap_or_default();
        assert_eq!(
            (
                detail.lines().next().unwrap_or_default(),
                job["proved"].as_bool()
            ),
            (summary, proved),
            "{id}"
        );
    }
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  honest: task
    2 files, +3 -0; checks pass; its tests fail without its code
    conflicts with beside in tests/test_app.py
    conflicts with helped in tests/test_app.py
    conflicts with silent in tests/test_app.py
    conflicts with trivial in tests/test_app.py
  git agent merge honest

Ready, but to be run again once the jobs above have landed
  helped: task
    2 files, +3 -0; checks pass; its tests fail without its code
    conflicts with beside in tests/test_app.py
    conflicts with honest in tests/test_app.py
    conflicts with silent in tests/test_app.py
    conflicts with trivial in tests/test_app.py
    git agent run helped --merge
  silent: task
    2 files, +3 -0; checks pass
    untested: the tests that it adds assert nothing
        tests/test_app.py:1: test_it
    conflicts with beside in tests/test_app.py
    conflicts with helped in tests/test_app.py
    conflicts with honest in tests/test_app.py
    conflicts with trivial in tests/test_app.py
    git agent run silent --merge
  trivial: task
    2 files, +3 -0; checks pass
    untested: the tests that it adds assert nothing
        tests/test_app.py:1: test_it
    conflicts with beside in tests/test_app.py
    conflicts with helped in tests/test_app.py
    conflicts with honest in tests/test_app.py
    conflicts with silent in tests/test_app.py
    git agent run trivial --merge
  beside: task
    2 files, +3 -0; checks pass; its tests pass without its code
    untested: the tests that it adds pass without its code
        tests/test_app.py:1: test_it
    conflicts with helped in tests/test_app.py
    conflicts with honest in tests/test_app.py
    conflicts with silent in tests/test_app.py
    conflicts with trivial in tests/test_app.py
    git agent run beside --merge
"#]],
    );
}

#[test]
fn a_cross_check_that_hangs_is_cut_off_and_proves_nothing() {
    let s = tested_project();
    s.coded(
        0,
        "one",
        "touch mended; echo 'test -e mended || sleep 600' > tests/two.sh",
    );
    s.prints(
        0,
        "git agent logs one",
        str![[r#"
== [DATE] code, round 1: coder
== [DATE] check: check
== [DATE] cross-check: trying the base's tests on its code
== [DATE] check: check
== [DATE] cross-check: trying its tests on the base's code
== [DATE] check: check
== [DATE] check did not end within 15s
== [DATE] that was a cross-check, so its failure does not fail the job
"#]],
    );
    assert_eq!(
        (s.state("one").as_str(), s.job("one")["proved"].as_bool()),
        ("ready", None)
    );
}

#[test]
fn a_cross_check_that_could_not_be_made_is_made_before_the_job_lands() {
    let s = tested_project();
    s.commit("echo 1 > tests/deps.lock");
    s.sh("git config --unset agent.hold; git config agent.setup 'test ! -e $T/down || grep -q 2 tests/deps.lock'");
    s.coded(0, "one", "touch $T/down; echo 'echo 2' > app; sed -i 's/= 1/= 2/' tests/one.sh; echo 2 > tests/deps.lock");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
one: check, round 1: check
one: trying the base's tests on its code
one: setup: test ! -e $T/down || grep -q 2 tests/deps.lock
one: trying its tests on the base's code
one: setup: test ! -e $T/down || grep -q 2 tests/deps.lock
one: check, round 1: check
error: one: not merged: it changes tests, and setup failed when they were to be cross-checked
hint: 'git agent logs one' has the failure; try again, or add --force
"#]],
    );
    s.sh("rm $T/down");
    s.prints(
        128,
        "git agent merge one",
        str![[r#"
--- stderr
one: check, round 1: check
one: trying the base's tests on its code
one: setup: test ! -e $T/down || grep -q 2 tests/deps.lock
one: check, round 1: check
one: trying its tests on the base's code
one: setup: test ! -e $T/down || grep -q 2 tests/deps.lock
one: check, round 1: check
error: one: not merged: it waits for your approval
    base-tests: it passes only with its own changes to the tests
        tests/one.sh:1: test_one fails, and the job has changed it:
            - test $(sh app | head -1) = 1
            + test $(sh app | head -1) = 2
        with the base's tests, check 'check' fails:
            FAIL test_one
hint: read it with 'git agent diff one', and accept it with 'git agent approve one'
"#]],
    );
    assert_eq!(s.read("app"), "echo 1\n");
}

/// Made of two halves, so that this file holds no credential.
fn token() -> String {
    ["ghp", "_R2d2C3poK9x7Lm4Qw8Zt1Vb6Ny0Hj5Fs3Ae9"].concat()
}

#[test]
fn a_credential_is_flagged_in_any_commit_and_never_printed() {
    let s = project();
    s.agent(
        "review",
        "echo '{\"verdict\": \"pass\"}' > $GIT_AGENT_OUTBOX/verdict.json",
    );
    let token = token();
    let hidden = format!(
        "echo 'key = {token}' > conf\ngit add -A\ngit commit -qm one\nrm conf\ntouch other"
    );
    let in_test = format!("echo '@pytest.mark.skip(\"{token}\")' >> tests/test_sums.py");
    let password = format!("echo 'db_password: \"{}\"' > conf.yml", &token[4..24]);
    for (id, edit, evidence) in [
        (
            "hidden",
            hidden.as_str(),
            "conf:1: a GitHub token, in an earlier commit",
        ),
        ("quoted", &in_test, "[redacted]"),
        ("plain", &password, "conf.yml:1: a password"),
        (
            "env",
            "echo A=1 > .env\ngit add -f .env",
            ".env: a file of this name",
        ),
    ] {
        let ran = s.coded(0, id, edit);
        has(&s.flags(id), "secret");
        let all = ran.out + &ran.err + &s.sh(&format!("git agent show {id}\ngit agent show {id} --json\ngit agent next\ncat $T/prompt.{id}.review.1"));
        has(&all, evidence);
        lacks(&all, &token[4..24]);
    }
}

#[test]
fn placeholders_and_credentials_that_were_there_raise_nothing() {
    let s = Sandbox::new();
    s.commit(&format!("echo {} > old", token()));
    s.coded(
        0,
        "one",
        "git mv old new
                echo 'API_KEY=your-key-goes-here-123456' > .env.example
                echo 'password = settings.DATABASE_PASSWORD_2' > app.py
                echo 'token: some_long_descriptive_name_v2' > app.yml",
    );
    assert_eq!(s.flags("one"), "");
}

#[test]
fn a_large_file_is_flagged_in_any_commit() {
    assert_flags(
        "large",
        &[
            ("head -c 6000000 /dev/zero > big", "big: 5.72 MiB"),
            (
                "head -c 6000000 /dev/zero > big\ngit add big\ngit commit -qm big\nrm big\ntouch small",
                "in an earlier commit",
            ),
            ("head -c 5000000 /dev/zero > big", ""),
        ],
    );
}

#[test]
fn undoing_what_the_base_gained_is_flagged_and_building_on_it_is_not() {
    for (news, edit, evidence) in [
        (
            "sed -i s/^15$/fixed/ a.txt",
            "sed -i s/fixed/15/ a.txt",
            "it brings back `15`",
        ),
        (
            "sed -i '15a added' a.txt",
            "sed -i /added/d a.txt",
            "it removes `added`",
        ),
        (
            "sed -i /^15$/d a.txt",
            "sed -i '14a 15' a.txt",
            "it brings back `15`",
        ),
        ("echo new > new.txt", "rm new.txt", "new.txt"),
        ("rm b.txt", "seq 20 > b.txt", "b.txt"),
        ("chmod +x b.txt", "chmod -x b.txt", "as it was"),
        (
            "sed -i s/^15$/fixed/ a.txt",
            "sed -i 's/fixed/fixed better/' a.txt",
            "",
        ),
        (
            "sed -i '15a added' a.txt",
            "sed -i /added/d a.txt\necho added >> b.txt",
            "",
        ),
        ("echo new > new.txt", "git mv new.txt moved.txt", ""),
        ("echo new > new.txt", "sed -i /^3$/d a.txt", ""),
    ] {
        let s = Sandbox::new();
        s.worked("one", "touch one");
        s.commit(news);
        s.coded(if evidence.is_empty() { 0 } else { 1 }, "one", edit);
        assert_eq!(
            s.state("one"),
            if evidence.is_empty() {
                "ready"
            } else {
                "blocked: approval"
            },
            "{edit}"
        );
        has(&s.job("one")["flags"].to_string(), evidence);
    }
}

#[test]
fn a_job_may_take_back_its_own_landing() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo mine >> a.txt\nsed -i /^3$/d b.txt");
    s.sh("git agent merge one --squash --no-cleanup");
    s.coded(0, "one", "sed -i /mine/d a.txt\nseq 20 > b.txt");
    assert_eq!(
        (s.state("one"), s.flags("one")),
        ("ready".into(), String::new())
    );
}

#[test]
fn unticked_tasks_are_flagged_and_ticks_alone_are_no_change() {
    let s = Sandbox::new();
    for id in ["half", "ticks"] {
        s.write(
            &format!("openspec/changes/{id}/tasks.md"),
            "- [ ] First\r\n- [ ] Second\r\n",
        );
        s.write(&format!("openspec/changes/{id}/proposal.md"), "Why");
    }
    s.coded(
        1,
        "half",
        "touch work\nsed -i '1s/ ]/x]/' openspec/changes/half/tasks.md",
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Blocked
  half (blocked: approval): task
    3 files, +3 -0
    unfinished: it leaves 1 of 2 tasks unticked
        openspec/changes/half/tasks.md:2: - [ ] Second
    git agent approve half
    or read it first: git agent review half
"#]],
    );
    s.coded(
        1,
        "ticks",
        "sed -i 's/ ]/x]/' openspec/changes/ticks/tasks.md",
    );
    assert_eq!(s.state("ticks"), "blocked: no-change");
}

#[test]
fn a_check_that_rewrites_a_tracked_file_is_flagged() {
    let s = Sandbox::new();
    s.check("cp a.txt b.txt\ntouch litter");
    s.coded(0, "same", "touch other");
    assert_eq!(s.flags("same"), "");
    s.coded(1, "stale", "echo more >> a.txt");
    assert_eq!(s.job("stale")["flags"][0]["files"][0], "b.txt");
    assert_eq!(s.flags("stale"), "check-edits");
}

/// `app` prints 1, and its one test wants that.
pub fn tested_project() -> Sandbox {
    let s = Sandbox::new();
    s.write("app", "echo 1\n");
    s.write("tests/one.sh", "test_one() {\n  test $(sh app | head -1) = 1\n}\ntest_one || { echo FAIL test_one; exit 1; }\n");
    s.commit(":");
    s.check("for test in tests/*.sh; do . ./$test || exit 1; done");
    s.sh("git config agent.hold false");
    s
}

#[test]
fn cross_checks_tell_whether_the_tests_were_bent_and_whether_they_notice() {
    let two = "echo 'test $(sh app | wc -l) = 2' > tests/two.sh";
    for (edit, flags, proved, runs) in [
        ("echo 'echo 2' >> app".to_owned(), "", None, 1),
        (format!("echo 'echo 2' >> app\n{two}"), "", Some(true), 3),
        (
            "echo 'echo 2' >> app\necho true > tests/two.sh".to_owned(),
            "",
            Some(false),
            3,
        ),
        (
            "echo 'echo 2' > app\nsed -i 's/= 1/= 2/' tests/one.sh".to_owned(),
            "base-tests",
            Some(true),
            3,
        ),
        (
            "echo 'echo 2' > app\necho 'exit 0' > tests/a.sh".to_owned(),
            "base-tests",
            Some(false),
            3,
        ),
    ] {
        let s = tested_project();
        s.coded(0, "one", &edit);
        assert_eq!(s.state("one"), "ready");
        assert_eq!(
            (
                s.flags("one").as_str(),
                s.job("one")["proved"].as_bool(),
                s.checks_run()
            ),
            (flags, proved, runs),
            "{edit}"
        );
    }
}

#[test]
fn a_test_that_cannot_fail_proves_nothing_against_a_base_that_fails_by_itself() {
    let s = tested_project();
    s.commit("echo 'echo 0' > app");
    s.coded(0, "one", "echo 'echo 1' > app\necho true > tests/two.sh");
    assert!(s.job("one")["proved"].is_null());
    assert_eq!(s.flags("one"), "");
}

#[test]
fn a_flag_shows_everywhere_with_its_evidence_and_goes_to_the_reviewer() {
    let s = tested_project();
    s.agent(
        "review",
        "echo '{\"verdict\": \"pass\"}' > $GIT_AGENT_OUTBOX/verdict.json",
    );
    s.sh("git agent add one");
    assert!(s.job("one")["flags"].is_null());
    let ran = s.coded(
        0,
        "one",
        "echo 'echo 2' > app\nsed -i 's/= 1/= 2/' tests/one.sh",
    );
    s.assert_printed(
        &ran,
        str![[r#"
JOB  STATE  ROUNDS  FLAGS
one  ready  1       base-tests
--- stderr
warning: the guard is off: agents can do whatever you can
one: code, round 1: coder
one: check, round 1: check
one: trying the base's tests on its code
one: check, round 1: check
one: trying its tests on the base's code
one: check, round 1: check
warning: one: base-tests: it passes only with its own changes to the tests
    tests/one.sh:1: test_one fails, and the job has changed it: …
one: review, round 1: reviewr
one: ready
hint: read it with 'git agent diff one', and land it with 'git agent merge one'
"#]],
    );
    for text in [s.sh("git agent show one"), s.read("../prompt.one.review.1")] {
        has(
            &text,
            "tests/one.sh:1: test_one fails, and the job has changed it",
        );
        has(&text, "+ test $(sh app | head -1) = 2");
        has(&text, "FAIL test_one");
    }
    s.prints(
        0,
        "git agent list",
        str![[r#"
JOB  STATE  COMMITS  FLAGS       TASK
one  ready  +1       base-tests  task
"#]],
    );
    s.prints(
        0,
        "git agent list --quick",
        str![[r#"
JOB  STATE  FLAGS       TASK
one  ready  base-tests  task
"#]],
    );
    s.prints(
        0,
        "git agent next",
        str![[r#"
Ready to land, in this order
  one: task
    2 files, +2 -2; checks pass; its tests fail without its code; reviewed
    base-tests: it passes only with its own changes to the tests
        tests/one.sh:1: test_one fails, and the job has changed it: …
  git agent merge one
"#]],
    );
    s.prints(
        0,
        "git agent merge one --dry-run",
        str![[r#"
Would merge one into main
The merged result must pass: check
--- stderr
warning: one: base-tests: it passes only with its own changes to the tests
    tests/one.sh:1: test_one fails, and the job has changed it: …
"#]],
    );
    s.prints(
        0,
        "git agent merge one",
        str![[r#"
Merged one into main as [HASH].
--- stderr
warning: one: base-tests: it passes only with its own changes to the tests
    tests/one.sh:1: test_one fails, and the job has changed it: …
"#]],
    );
}

#[test]
fn the_scripts_of_every_package_that_a_check_enters_are_protected() {
    let s = Sandbox::new();
    for package in ["a", "b"] {
        s.write(
            &format!("{package}/package.json"),
            r#"{"scripts": {"test": "node verify.js"}}"#,
        );
        s.write(&format!("{package}/verify.js"), "1\n");
    }
    s.commit(":");
    s.script("bin/npm", "true");
    s.sh("git config agent.check 'cd a && npm test && cd ../b && npm test'");
    s.coded(1, "one", "echo 2 > b/verify.js");
    assert_eq!(s.flags("one"), "protected");
}

#[test]
fn a_test_file_that_is_too_large_to_parse_may_be_moved_but_not_deleted() {
    let s = Sandbox::new();
    s.commit("mkdir tests; seq -f 'assert x != %g' 50000 > tests/test_big.py");
    s.coded(0, "moved", "git mv tests/test_big.py tests/test_large.py");
    s.coded(1, "deleted", "rm tests/test_big.py");
    assert_eq!(s.flags("deleted"), "tests-weakened");
}
