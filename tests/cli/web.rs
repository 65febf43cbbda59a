//! Who the server lets in, spoken to by hand. `tests/real/browser.sh` uses the pages in Chromium.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::harness::{Sandbox, has, lacks};

struct Server {
    process: Child,
    host: String,
    token: String,
}

impl Server {
    fn of(s: &Sandbox) -> Self {
        let mut command = s.command("exec git-agent board --web --port 0");
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut address = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut address)
            .unwrap();
        let (host, token) = address
            .trim()
            .strip_prefix("http://")
            .unwrap()
            .split_once("/night#")
            .unwrap();
        Self {
            process,
            host: host.to_owned(),
            token: token.to_owned(),
        }
    }

    /// Returns the status and the whole response.
    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        write!(
            stream,
            "{line} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    fn headers(&self, key: &str) -> String {
        format!("Host: {}\r\nAuthorization: Bearer {key}", self.host)
    }

    /// Presses a button for the job's last commit, and returns whether the action succeeded.
    fn decide(&self, s: &Sandbox, secret: &str, action: &str, flags: &str) -> bool {
        let shown = s.sh("git rev-parse agent/one");
        let fields =
            serde_json::json!({"action": action, "id": "one", "shown": shown, "flags": flags});
        let (_, response) = self.send("POST /act", &self.headers(secret), &fields.to_string());
        response.contains(r#""ok":true"#)
    }

    fn sign_in(&self) -> String {
        let (_, response) = self.send("POST /session", &self.headers(&self.token), "");
        response.lines().last().unwrap().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn only_the_secret_opens_anything_and_only_from_the_servers_own_pages() {
    let s = Sandbox::new();
    s.coded(0, "pelican", "echo 1 > a.txt");
    let server = Server::of(&s);
    assert_eq!(
        server
            .send("GET /view/jobs", &server.headers(&server.token), "")
            .0,
        401
    );
    let secret = server.sign_in();
    assert_eq!(
        server
            .send("POST /session", &server.headers(&server.token), "")
            .0,
        401
    );

    let tell = r#"{"action": "tell", "id": "pelican", "text": "Go on"}"#;
    for line in [
        "GET /view/jobs",
        "GET /view/night",
        "GET /view/job?id=pelican",
        "GET /view/log?id=pelican",
        "GET /pulse",
        "POST /act",
    ] {
        let own = server.headers(&secret);
        for (headers, status) in [
            (format!("Host: {}", server.host), 401),
            (
                format!("Host: {}\r\nCookie: secret={secret}", server.host),
                401,
            ),
            (server.headers("wrong"), 401),
            (server.headers(""), 401),
            (own.replace("127.0.0.1", "127.0.0.1.example.com"), 403),
            (format!("{own}\r\nOrigin: http://127.0.0.1:1"), 403),
            (format!("{own}\r\nOrigin: null"), 403),
            (own.clone(), 200),
        ] {
            let (got, response) =
                server.send(line, &headers, if line == "POST /act" { tell } else { "" });
            assert_eq!(got, status, "{line} {headers} {response}");
            has(&response, "content-security-policy: default-src 'none'");
        }
    }
    assert_eq!(s.job("pelican")["follow_ups"].as_array().unwrap().len(), 1);
    lacks(&server.send("GET /", &server.headers(""), "").1, "pelican");
}

#[test]
fn a_stage_finds_no_secret_and_cannot_serve_a_page_of_its_own() {
    let s = Sandbox::new();
    let server = Server::of(&s);
    let secret = server.sign_in();
    s.coded(
        0,
        "one",
        "touch work
         cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ > $T/seen 2> /dev/null || true
         git agent board --web 2> $T/said && exit 1
         true",
    );
    has(&s.read("../said"), "fatal:");
    let searched = walkdir::WalkDir::new(s.sh("echo $T").trim())
        .into_iter()
        .flatten();
    for file in searched.filter(|entry| entry.file_type().is_file()) {
        let content = std::fs::read(file.path()).unwrap();
        assert!(
            !String::from_utf8_lossy(&content).contains(&secret),
            "{file:?}"
        );
    }
}

#[test]
fn no_path_leads_out_of_a_jobs_records() {
    let s = Sandbox::new();
    s.write("../private", "hush");
    s.coded(0, "one", "touch work; cd $GIT_AGENT_OUTBOX/evidence; echo shown > out.txt; ln -s $T/private link.txt");
    let server = Server::of(&s);
    let headers = server.headers(&server.sign_in());
    has(
        &server
            .send("GET /evidence?id=one&name=out.txt", &headers, "")
            .1,
        "application/octet-stream",
    );
    for path in [
        "/evidence?id=one&name=link.txt",
        "/evidence?id=one&name=../log",
        "/evidence?id=one&name=/etc/passwd",
        "/evidence?id=../jobs/one&name=out.txt",
        "/view/diff?id=one&name=a&old=--output=x",
        "/view/job?id=one&shown=HEAD",
        "/../private",
    ] {
        assert!(
            server.send(&format!("GET {path}"), &headers, "").0 >= 400,
            "{path}"
        );
    }
}

#[test]
fn a_decision_approves_only_the_flags_that_were_shown() {
    let s = Sandbox::new();
    s.coded(0, "one", "echo 1 > a.txt");
    s.sh("git config agent.protected a.txt");
    let server = Server::of(&s);
    let secret = server.sign_in();
    assert!(!server.decide(&s, &secret, "merge", ""));
    assert_eq!(s.state("one"), "blocked: approval");
    let (_, page) = server.send("GET /view/job?id=one", &server.headers(&secret), "");
    has(&page, r#"data-flags="protected ""#);
    assert!(server.decide(&s, &secret, "merge", "protected "));
    assert_eq!(s.read("a.txt"), "1\n");
}

#[test]
fn a_job_with_uncommitted_files_can_be_dropped_and_they_are_saved() {
    let s = Sandbox::new();
    s.worked("one", "echo 1 > a.txt");
    s.sh("echo loose > .worktrees/one/loose");
    let server = Server::of(&s);
    assert!(server.decide(&s, &server.sign_in(), "drop", ""));
    assert_eq!(s.sh("cat $(git agent restore one)/loose"), "loose");
}

#[test]
fn merge_all_leaves_out_a_job_that_lands_by_a_pull_request() {
    let s = Sandbox::cloned();
    s.simple_agent();
    s.sh("git agent run local -m task\ngit agent run remote --base origin/main -m task");
    let server = Server::of(&s);
    let (_, page) = server.send("GET /view/jobs", &server.headers(&server.sign_in()), "");
    has(
        &page,
        &format!(
            r#"data-jobs="local {} ""#,
            s.sh("git rev-parse agent/local")
        ),
    );
    has(&page, "Merge 1</button>");
}
