//! How well a trained agent adapts to tasks that it has not met.

mod measure;
mod posterior;
mod returns;
mod settings;
mod tasks;
mod trials;

pub(crate) use self::measure::{TestBatch, adapted_actors, measure};
pub(crate) use self::posterior::{DRAWS, INTERVAL};
pub(crate) use self::tasks::test_tasks;
pub(crate) use self::trials::measure_trials;

pub use self::posterior::PosteriorFit;
pub use self::returns::{Evaluation, StepReturn, SuccessRate, TaskReturns};
pub use self::settings::EvalSettings;
pub use self::trials::Trials;
