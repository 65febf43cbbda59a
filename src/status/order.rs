//! Finds the order of landing that lands the most jobs without a conflict.

use std::collections::HashMap;
use std::convert::Infallible;

use super::Status;
use crate::job::{DependencyOrder, Job, JobId};

/// How many steps the search takes before it settles for the best result so far.
const STEP_LIMIT: u32 = 200_000;

/// The ready jobs, in the order in which to try landing them.
#[derive(Default)]
pub struct LandingOrder<'a> {
    /// The jobs that can all land, one after another.
    pub now: Vec<&'a Status>,
    /// The jobs that conflict with the base or with a job in `now`, or that depend on a job that
    /// can't land.
    pub later: Vec<&'a Status>,
}

pub fn landing_order(statuses: &[Status]) -> LandingOrder<'_> {
    let (mut ready, others): (Vec<_>, Vec<_>) =
        statuses.iter().partition(|status| status.can_land());
    // `largest_set` gives up after `STEP_LIMIT` steps. With the jobs that have the fewest conflicts
    // first, it finds a large set without conflicts early.
    ready.sort_by_key(|status| (status.conflicts.len(), status.job.created));
    let ready = with_dependencies_first(ready, |status| &status.job);

    let positions: HashMap<_, _> = ready.iter().map(|status| &status.id).zip(0..).collect();
    let positions_of = |ids: &[JobId]| {
        ids.iter()
            .filter_map(|id| positions.get(id).copied())
            .collect()
    };
    let mut graph = Vec::new();
    for status in &ready {
        let waits = others
            .iter()
            .any(|other| !other.state.has_landed() && status.after.contains(&other.id));
        graph.push(Node {
            is_eligible: status.conflicts_with_base == Some(false)
                && !waits
                && status.lost_dependencies.is_empty(),
            dependencies: positions_of(&status.after),
            conflicts: positions_of(&status.conflicts),
        });
    }
    let mut order = LandingOrder::default();
    for (status, is_taken) in ready.iter().zip(largest_set(&graph)) {
        if is_taken {
            order.now.push(status);
        } else {
            order.later.push(status);
        }
    }
    order
}

/// Sorts the items so that each job follows its dependencies, and otherwise keeps their order.
pub fn with_dependencies_first<T>(items: Vec<T>, job_of: impl Fn(&T) -> &Job) -> Vec<T> {
    let positions: HashMap<&JobId, usize> =
        items.iter().map(|item| &job_of(item).id).zip(0..).collect();
    let Ok(order) = DependencyOrder::of(0..items.len(), |&position| {
        let after = job_of(&items[position]).after.iter();
        Ok::<_, Infallible>(
            after
                .filter_map(|key| positions.get(&key.id).copied())
                .collect(),
        )
    });
    let mut items: Vec<Option<T>> = items.into_iter().map(Some).collect();
    order
        .jobs
        .into_iter()
        .filter_map(|position| items[position].take())
        .collect()
}

/// A ready job in the search. Other jobs are referred to by their indices in the graph.
struct Node {
    /// Whether the job merges cleanly with the base, and each dependency is ready or has landed.
    is_eligible: bool,
    /// The ready jobs that this job depends on.
    dependencies: Vec<usize>,
    /// The ready jobs that this job conflicts with.
    conflicts: Vec<usize>,
}

/// Finds the largest set of nodes that has no conflicts and includes its members' dependencies.
/// Returns, for each node, whether it is in that set.
fn largest_set(graph: &[Node]) -> Vec<bool> {
    let mut search = Search {
        graph,
        taken: Vec::new(),
        best: vec![false; graph.len()],
        best_count: 0,
        steps_left: STEP_LIMIT,
    };
    search.extend(0);
    search.best
}

/// The state of a branch-and-bound search. `taken` says, for each node decided so far, whether it
/// is in the set.
struct Search<'a> {
    graph: &'a [Node],
    taken: Vec<bool>,
    best: Vec<bool>,
    best_count: usize,
    steps_left: u32,
}

impl Search<'_> {
    /// Tries including and excluding the next node. `count` nodes are in the set so far.
    fn extend(&mut self, count: usize) {
        let next = self.taken.len();
        let at_most = count + self.graph.len() - next;
        if self.steps_left == 0 || at_most <= self.best_count {
            return;
        }
        self.steps_left -= 1;
        let Some(node) = self.graph.get(next) else {
            self.best = self.taken.clone();
            self.best_count = count;
            return;
        };
        let is_taken = |other: &usize| self.taken.get(*other) == Some(&true);
        let can_take = node.is_eligible
            && node.dependencies.iter().all(is_taken)
            && !node.conflicts.iter().any(is_taken);
        if can_take {
            self.taken.push(true);
            self.extend(count + 1);
            self.taken.pop();
        }
        // Excluding a job that could land helps only if a later job conflicts with it.
        if !can_take || node.conflicts.iter().any(|&rival| rival > next) {
            self.taken.push(false);
            self.extend(count);
            self.taken.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_graph(random: &mut fastrand::Rng) -> Vec<Node> {
        let mut graph: Vec<Node> = Vec::new();
        for this in 0..random.usize(1..10) {
            let mut node = Node {
                is_eligible: random.u8(..8) > 0,
                dependencies: Vec::new(),
                conflicts: Vec::new(),
            };
            for (position, earlier) in graph.iter_mut().enumerate() {
                match random.u8(..10) {
                    0 => node.dependencies.push(position),
                    1..=3 => {
                        node.conflicts.push(position);
                        earlier.conflicts.push(this);
                    }
                    _ => {}
                }
            }
            graph.push(node);
        }
        graph
    }

    /// Returns whether all the nodes in `set`, a bit mask, can land together.
    fn can_land(graph: &[Node], set: u32) -> bool {
        let has = |position: &usize| set >> position & 1 == 1;
        let mut taken = (0..graph.len())
            .filter(has)
            .map(|position| &graph[position]);
        taken.all(|node| {
            node.is_eligible && node.dependencies.iter().all(has) && !node.conflicts.iter().any(has)
        })
    }

    #[test]
    fn the_search_finds_as_many_as_trying_every_set() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let graph = random_graph(&mut random);
            let found = largest_set(&graph)
                .into_iter()
                .filter(|&taken| taken)
                .count();
            let sets = (0..1 << graph.len()).filter(|&set| can_land(&graph, set));
            assert_eq!(Some(found as u32), sets.map(u32::count_ones).max());
        }
    }
}
