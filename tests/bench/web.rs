//! The pages: how long their content takes to arrive, and what an idle one costs.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::lab::Lab;

const HOST: &str = "127.0.0.1:7998";
/// How often an open page asks whether anything has changed.
const PULSE: Duration = Duration::from_millis(1500);

fn fetch(line: &str, key: &str) -> String {
    let mut stream = TcpStream::connect(HOST).unwrap();
    let headers = format!("Host: {HOST}\r\nAuthorization: Bearer {key}\r\nConnection: close");
    write!(stream, "{line} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    response
}

fn report(name: &str, mut work: impl FnMut()) {
    let mut times = [(); 7].map(|()| {
        let started = Instant::now();
        work();
        started.elapsed()
    });
    times.sort();
    println!("  {name:<44} {} ms", times[3].as_millis());
}

pub fn pages(lab: &Lab) {
    lab.write("repo/README", "");
    lab.sh(
        "repo",
        r#"git init -q; git add -A; git commit -qm first
           git config agent.script.command 'sh -c "echo 1 > $GIT_AGENT_ID"'
           git config agent.code script
           git config agent.guard off
           git-agent -q run $(seq -f j%g 100) -m task"#,
    );
    let mut server = lab.spawn(
        "repo",
        "exec git-agent board --web --port 7998 > $T/address",
    );
    lab.sh("repo", "until test -s $T/address; do sleep 0.1; done");
    let token = lab.sh("repo", "cut -d '#' -f 2 $T/address");
    let session = fetch("POST /session", token.trim());
    let get = |path: &str| {
        drop(fetch(
            &format!("GET {path}"),
            session.lines().last().unwrap(),
        ))
    };

    println!("\nthe pages, median of 7");
    report("list, 100 jobs", || drop(lab.sh("repo", "git-agent list")));
    report("jobs page, 100 jobs", || get("/view/jobs"));
    for (id, what, edit) in [
        (
            "j1",
            "2,000 lines",
            "seq -f 'value_%g = call(1, \"a\")' 2000 > a.py",
        ),
        (
            "j2",
            "100,000 lines",
            "seq -f 'value_%g = call(1, \"a\")' 100000 > a.py",
        ),
        (
            "j3",
            "5,000 files",
            "for n in $(seq 5000); do echo $n > f$n.py; done; echo 1 > a.py",
        ),
    ] {
        let script = format!(
            "cd .worktrees/{id}; {edit}; git add -A; git commit -qm more; git rev-parse HEAD:a.py"
        );
        let blob = lab.sh("repo", &script);
        report(&format!("review of {what}, with its first diff"), || {
            get(&format!("/view/job?id={id}"));
            get(&format!("/view/diff?id={id}&name=a.py&new={}", blob.trim()));
        });
    }

    let pid = server.id();
    let number = |script: String| lab.sh("repo", &script).trim().parse::<f64>().unwrap();
    let ticks = || {
        number(format!(
            "awk '{{print $14 + $15 + $16 + $17}}' /proc/{pid}/stat"
        ))
    };
    let before = ticks();
    for _ in 0..40 {
        get("/pulse");
        std::thread::sleep(PULSE);
    }
    get("/view/jobs");
    println!(
        "  a minute of an idle jobs page                {:.1}% of a core",
        (ticks() - before) / 60.0
    );

    lab.sh("repo", "git-agent -q run $(seq -f j%g 101 500) -m task");
    report("night page, 500 jobs", || get("/view/night"));
    let peak = number(format!("awk '/VmHWM/ {{print $2}}' /proc/{pid}/status"));
    println!(
        "  the server's peak memory                     {:.0} MB",
        peak / 1024.0
    );
    server.kill().unwrap();
    server.wait().unwrap();
}
