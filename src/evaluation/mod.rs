//! How well a trained agent adapts to tasks that it has not met.

mod measure;
mod returns;
mod settings;

pub(crate) use self::measure::{TestBatch, adapted_actors, measure, test_task};

pub use self::returns::{Evaluation, StepReturn, TaskReturns};
pub use self::settings::EvalSettings;
