//! The order of landing that gets the most jobs in without a conflict.

use super::{State, Status};
use crate::job::JobId;

/// How many choices the search tries before it settles for the best so far.
const EFFORT: u32 = 200_000;

/// Splits the ready jobs into those that can all land, in order, and those that would have to wait.
pub fn landing_order(statuses: &[Status]) -> (Vec<&Status>, Vec<&Status>) {
    let (mut jobs, others): (Vec<_>, Vec<_>) = statuses
        .iter()
        .partition(|status| status.state == State::Ready);
    let held_up = |status: &Status| {
        let unready = others
            .iter()
            .any(|it| !it.state.has_landed() && status.after.contains(&it.id));
        unready || !status.dropped_dependencies.is_empty()
    };
    // With the least entangled first, the search's first answer is already a good one.
    jobs.sort_by_key(|status| (status.conflicts.len(), status.job.created));
    let jobs = with_dependencies_first(jobs, |status| (&status.id, status.after.clone()));
    let indices = |ids: &[JobId]| {
        ids.iter()
            .filter_map(|id| jobs.iter().position(|it| it.id == *id))
            .collect()
    };
    let graph: Vec<_> = (jobs.iter())
        .map(|it| Node {
            fits: it.conflicts_with_base == Some(false) && !held_up(it),
            needs: indices(&it.after),
            foes: indices(&it.conflicts),
        })
        .collect();
    let mut search = Search {
        graph: &graph,
        taken: Vec::new(),
        best: vec![false; graph.len()],
        most: 0,
        effort: EFFORT,
    };
    search.extend(0);
    let pick = |wanted: bool| {
        jobs.iter()
            .zip(&search.best)
            .filter(|(_, taken)| **taken == wanted)
            .map(|(it, _)| *it)
            .collect()
    };
    (pick(true), pick(false))
}

/// Keeps the order, except that no item comes before one that it depends on.
pub fn with_dependencies_first<T>(
    mut items: Vec<T>,
    describe: impl Fn(&T) -> (&JobId, Vec<JobId>),
) -> Vec<T> {
    let mut ordered = Vec::with_capacity(items.len());
    while !items.is_empty() {
        let waits = |item: &T| {
            describe(item)
                .1
                .iter()
                .any(|id| items.iter().any(|other| describe(other).0 == id))
        };
        let next = items.iter().position(|item| !waits(item)).unwrap_or(0);
        ordered.push(items.remove(next));
    }
    ordered
}

struct Node {
    fits: bool,
    needs: Vec<usize>,
    foes: Vec<usize>,
}

/// Branch and bound for the largest set with no conflict in it and no dependency missing from it.
struct Search<'a> {
    graph: &'a [Node],
    taken: Vec<bool>,
    best: Vec<bool>,
    most: usize,
    effort: u32,
}

impl Search<'_> {
    fn extend(&mut self, count: usize) {
        let at = self.taken.len();
        if self.effort == 0 || count + self.graph.len() - at <= self.most {
            return;
        }
        self.effort -= 1;
        let Some(node) = self.graph.get(at) else {
            (self.best, self.most) = (self.taken.clone(), count);
            return;
        };
        let is_taken = |other: &usize| self.taken.get(*other) == Some(&true);
        let possible =
            node.fits && node.needs.iter().all(is_taken) && !node.foes.iter().any(is_taken);
        // Leaving a job out can only help one that comes later and conflicts with it.
        let may_skip = !possible || node.foes.iter().any(|&foe| foe > at);
        for take in [true, false]
            .into_iter()
            .filter(|&take| if take { possible } else { may_skip })
        {
            self.taken.push(take);
            self.extend(count + usize::from(take));
            self.taken.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_as_many_as_trying_every_set() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let size = random.usize(1..10);
            let mut graph: Vec<_> = (0..size)
                .map(|_| Node {
                    fits: random.u8(..8) > 0,
                    needs: vec![],
                    foes: vec![],
                })
                .collect();
            for (one, other) in (0..size).flat_map(|one| (0..one).map(move |other| (one, other))) {
                match random.u8(..10) {
                    0 => graph[one].needs.push(other),
                    1..=3 => [(one, other), (other, one)]
                        .into_iter()
                        .for_each(|(at, foe)| graph[at].foes.push(foe)),
                    _ => {}
                }
            }
            let valid = |set: &u32| {
                let has = |at: &usize| set >> at & 1 == 1;
                (0..size)
                    .filter(has)
                    .map(|at| &graph[at])
                    .all(|it| it.fits && it.needs.iter().all(has) && !it.foes.iter().any(has))
            };
            let mut search = Search {
                graph: &graph,
                taken: vec![],
                best: vec![],
                most: 0,
                effort: EFFORT,
            };
            search.extend(0);
            assert_eq!(
                Some(search.most as u32),
                (0..1 << size).filter(valid).map(u32::count_ones).max()
            );
        }
    }
}
