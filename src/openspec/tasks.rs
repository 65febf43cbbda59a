//! The task lists of a change, counted as OpenSpec counts them.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Tasks {
    pub done: usize,
    pub total: usize,
}

/// What stands in the box of a task line, which is a list item that starts with a box.
fn task_mark(line: &str) -> Option<&str> {
    let item = without_bullet(line.trim_start())?;
    let (mark, rest) = item.trim_start().strip_prefix('[')?.split_once(']')?;
    let mark = mark.trim();
    let is_link = !mark.is_empty() && rest.starts_with(['(', '[']);
    if is_link || mark.chars().count() > 1 {
        return None;
    }
    Some(mark)
}

fn without_bullet(line: &str) -> Option<&str> {
    if line.starts_with(|c: char| c.is_ascii_digit()) {
        let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
        return after_number.strip_prefix(['.', ')']);
    }
    line.strip_prefix(['-', '*', '+'])
}

/// The lines of the tasks that are yet to be done, with their numbers.
pub fn unticked(content: &str) -> Vec<(usize, &str)> {
    let is_open = |line: &str| task_mark(line).is_some_and(|mark| !mark.eq_ignore_ascii_case("x"));
    (1..)
        .zip(content.lines().map(str::trim))
        .filter(|(_, line)| is_open(line))
        .collect()
}

pub fn count_tasks(content: &str) -> Tasks {
    let marks: Vec<_> = content.lines().filter_map(task_mark).collect();
    let ticked = marks.iter().filter(|mark| mark.eq_ignore_ascii_case("x"));
    Tasks {
        done: ticked.count(),
        total: marks.len(),
    }
}

/// Whether two lists differ in nothing but their ticks.
pub fn same_but_for_ticks(one: &str, other: &str) -> bool {
    let plain = |list: &str| list.replace("[x]", "[ ]").replace("[X]", "[ ]");
    plain(one) == plain(other)
}

/// `list` byte for byte, with each task ticked that is ticked on the same line of `other`.
pub fn with_ticks_of(list: &str, other: &str) -> String {
    let mut ticked = String::new();
    let mut others = other.lines();
    for line in list.split_inclusive('\n') {
        let is_done = count_tasks(others.next().unwrap_or_default()).done > 0;
        if is_done && count_tasks(line).done == 0 {
            ticked += &line.replacen("[ ]", "[x]", 1);
        } else {
            ticked += line;
        }
    }
    ticked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn task_lines_are_counted_as_openspec_counts_them() {
        let content = "# Tasks\n- [x] a\n  * [X] b\n\t-[ ] c\n- [ ]\n- [link](x)\n[x] no bullet\n\
            12. [x] d\n+ [~] e\n- [1](x)\n";
        assert_eq!(count_tasks(content), Tasks { done: 3, total: 6 });
    }
}
