//! Running work on several threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Applies `work` to each item, on one thread for each core, and returns the results in order. Use
/// it for work that blocks on locks or child processes. Such work must stay off the rayon pool,
/// which copies and scans files.
pub fn in_parallel<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let threads = cores().min(items.len());
    if threads <= 1 {
        return items.into_iter().map(work).collect();
    }
    let queue = Mutex::new(items.into_iter().enumerate());
    let take_next = || {
        queue
            .lock()
            .expect("nothing panics while it holds the queue")
            .next()
    };
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some((position, item)) = take_next() {
                    sender
                        .send((position, work(item)))
                        .expect("the receiver outlives the threads");
                }
            });
        }
    });
    let mut results: Vec<_> = receiver.try_iter().collect();
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Locks a mutex, even if it is poisoned. A worker's panic blocks only that worker's job, so the
/// other workers must still be able to use the data.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
