//! The one walk over jobs' dependencies. It orders jobs, finds cycles and collects ancestors.

use std::collections::HashSet;
use std::hash::Hash;

pub struct DependencyOrder<K> {
    /// Every job that was reached, each after its dependencies and otherwise in the order given.
    pub jobs: Vec<K>,
    /// The first cycle that was found. Each job depends on the next, and the last on the first.
    pub cycle: Option<Vec<K>>,
}

impl<K: Clone + Eq + Hash> DependencyOrder<K> {
    /// Walks depth first from each of `starts`. It doesn't recurse, since a chain can be long.
    pub fn of<E>(
        starts: impl IntoIterator<Item = K>,
        mut dependencies_of: impl FnMut(&K) -> Result<Vec<K>, E>,
    ) -> Result<Self, E> {
        let mut order = Self {
            jobs: Vec::new(),
            cycle: None,
        };
        let mut started = HashSet::new();
        let mut finished = HashSet::new();
        for start in starts {
            if !started.insert(start.clone()) {
                continue;
            }
            // The path from `start`, each job with its dependencies that are still to be visited.
            let mut path = vec![(dependencies_of(&start)?.into_iter(), start)];
            while let Some((unvisited, job)) = path.last_mut() {
                let Some(dependency) = unvisited.next() else {
                    finished.insert(job.clone());
                    order.jobs.push(job.clone());
                    path.pop();
                    continue;
                };
                if started.insert(dependency.clone()) {
                    path.push((dependencies_of(&dependency)?.into_iter(), dependency));
                } else if !finished.contains(&dependency) && order.cycle.is_none() {
                    let on_path = path.iter().map(|(_, job)| job.clone());
                    order.cycle = Some(on_path.skip_while(|job| *job != dependency).collect());
                }
            }
        }
        Ok(order)
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::DependencyOrder;

    fn order(starts: &[usize], graph: &[&[usize]]) -> (Vec<usize>, Option<Vec<usize>>) {
        let Ok(order) = DependencyOrder::of(starts.to_vec(), |&job| {
            Ok::<_, Infallible>(graph[job].to_vec())
        });
        (order.jobs, order.cycle)
    }

    #[test]
    fn dependencies_come_first_and_a_diamond_is_no_cycle() {
        assert_eq!(
            order(&[0, 4, 3], &[&[1, 2], &[3], &[3], &[], &[]]),
            (vec![3, 1, 2, 0, 4], None)
        );
    }

    #[test]
    fn a_cycle_is_named_without_the_path_that_led_to_it() {
        assert_eq!(order(&[0], &[&[1], &[2], &[1]]).1, Some(vec![1, 2]));
        assert_eq!(order(&[0], &[&[0]]).1, Some(vec![0]));
    }
}
