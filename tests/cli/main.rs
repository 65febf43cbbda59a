//! The real binary on real git, in sealed temporary repositories. A test that needs a program
//! beyond git and a shell is `#[ignore]`d with the reason, and `.ci/run` runs those too.

mod adding;
mod behind_our_back;
mod concurrency;
mod configuration;
mod crashes;
mod expiry;
mod failures;
mod forecast;
mod growth;
mod guard;
mod harness;
mod hooks_and_aliases;
mod landing_in_a_run;
mod layers;
mod layouts;
mod limits;
mod manners;
mod manual;
mod memory;
mod merge_queue;
mod merging;
mod model;
mod proposals;
mod provisioning;
mod pushing;
mod reviewing;
mod roots;
mod running;
mod saving;
mod scheduling;
mod stored_format;
mod supervision;
mod terminal;
