//! `quickpaw check-device`.

use clap::Args;

use super::console;
use crate::diagnostics::agreement;
use crate::requests::DeviceName;
use crate::{Error, Registry, text};

/// Check that a GPU computes what the CPU does: gradients, Fisher products and a few iterations
#[derive(Args)]
#[command(after_help = "With --device cpu it checks the same code on the CPU.")]
pub(super) struct CheckDevice {
    /// The device to check
    #[arg(long, default_value = "cuda")]
    device: DeviceName,
}

impl CheckDevice {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        // The CPU's own tape is what the others are compared with.
        let device = self.device.open()?.unwrap_or_else(quickpaw_nn::Device::exact);
        let checks = agreement::measure(&device, registry)?;
        let mut rows = vec![["check", "relative error", "allowed", ""].map(String::from).to_vec()];
        for check in &checks {
            let verdict = if check.passes() { "ok" } else { "FAILED" };
            rows.push(vec![
                check.name.clone(),
                format!("{:.1e}", check.error),
                format!("{:.0e}", check.tolerance),
                verdict.into(),
            ]);
        }
        console::print(text::table(&rows, 1))?;
        match checks.iter().filter(|check| !check.passes()).count() {
            0 => Ok(()),
            failed => Err(Error::Failed(format!("{} failed", text::count(failed, "check")))),
        }
    }
}
