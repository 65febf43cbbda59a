//! Parsing the task lists of an OpenSpec change. Tasks are counted the same way as in OpenSpec.

use serde::Serialize;

/// How many of a change's tasks are ticked, and how many there are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct TaskCounts {
    pub done: usize,
    pub total: usize,
}

/// Returns the mark in a task's checkbox, which is empty for `[ ]`. Returns `None` unless the line
/// is a list item that starts with a checkbox.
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

/// Returns the line number and text of each unticked task.
pub fn unticked(content: &str) -> Vec<(usize, &str)> {
    let is_open = |line: &str| task_mark(line).is_some_and(|mark| !mark.eq_ignore_ascii_case("x"));
    (1..)
        .zip(content.lines().map(str::trim))
        .filter(|(_, line)| is_open(line))
        .collect()
}

pub fn count_tasks(content: &str) -> TaskCounts {
    let marks: Vec<_> = content.lines().filter_map(task_mark).collect();
    let ticked = marks.iter().filter(|mark| mark.eq_ignore_ascii_case("x"));
    TaskCounts {
        done: ticked.count(),
        total: marks.len(),
    }
}

/// Returns whether two task lists are identical apart from which boxes are ticked.
pub fn equal_ignoring_ticks(one: &str, other: &str) -> bool {
    let plain = |list: &str| list.replace("[x]", "[ ]").replace("[X]", "[ ]");
    plain(one) == plain(other)
}

/// Returns `list` with each task ticked that is ticked on the same line of `other`. All other bytes
/// are unchanged.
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
        assert_eq!(count_tasks(content), TaskCounts { done: 3, total: 6 });
    }
}
