//! What the commands `train`, `eval`, `export` and `render` do. The command line, the Python package and a Rust program
//! all fill in these, so they have the same checks and the same results. A field is the flag of its name.
//!
//! ```no_run
//! use quickpaw::Registry;
//! use quickpaw::requests::Evaluate;
//!
//! let mut request = Evaluate::default();
//! request.runs = vec!["runs/a".into(), "runs/b".into()];
//! request.overrides.engine = Some("simd".into());
//! println!("{}", request.run(&Registry::builtin(), &())?.text);
//! # Ok::<(), quickpaw::Error>(())
//! ```

mod evaluate;
mod options;
mod outputs;
mod train;
mod trajectories;

pub use self::evaluate::{Evaluate, Evaluated};
pub use self::options::{Adaptation, DeviceName, Measurement, Overrides, Threads, Trust};
pub use self::outputs::{Export, Render, Subject};
pub use self::train::Train;
pub use crate::run::Exported;
