//! What a check can reach of the checkout and of the pool.

use super::{Backend, each_backend};

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_path_into_the_checkout_leads_to_the_commit_or_nowhere() {
    for s in each_backend() {
        s.sh("echo made-up > .env; ln -s $PWD/sub ~/link");
        s.script(
            "bin/check",
            "{ cat $T/repo/a.txt ~/link/s.txt $T/repo/b.txt $T/repo/.env; } > $T/out/seen 2> /dev/null; true",
        );
        s.sh("git config agent.check check");
        s.runs("one", "echo job | tee a.txt > sub/s.txt; rm b.txt");
        let expected = match s.backend {
            Backend::Bubblewrap => "job\njob\n",
            Backend::Landlock => "",
        };
        assert_eq!(s.read("../out/seen"), expected);
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn an_agent_cannot_reach_the_pool_even_in_a_writable_folder() {
    for s in each_backend() {
        s.sh("git config agent.check 'pwd > $T/out/place'; git config --global --add agent.writable $T/pool");
        s.runs("one", "touch work");
        s.runs(
            "two",
            "touch work; P=$(cat $T/out/place); not cat $P/a.txt; not touch $P/new",
        );
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_setup_that_fails_on_the_base_too_costs_the_agent_no_round() {
    for s in each_backend() {
        s.sh("git config agent.setup 'test ! -e $T/out/down'; git config agent.check true");
        s.code_agent("touch work $T/out/down; echo >> $T/out/calls");
        s.expect(1, "git agent run one -m task --rounds 3");
        assert_eq!(
            (s.state("one").as_str(), s.read("../out/calls").len()),
            ("blocked: setup", 1)
        );
    }
}
