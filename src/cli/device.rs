//! `--device`, and `quickpaw check-device`.

use clap::{Args, ValueEnum};
use quickpaw_bayes::Device;

use super::console;
use crate::diagnostics::agreement;
use crate::{Error, Registry};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum DeviceName {
    Cpu,
    Cuda,
    /// The code that runs on a GPU, on dfdx's CPU device
    #[value(hide = true)]
    CpuDfdx,
}

impl DeviceName {
    /// Opens the device, or gives `None` for the CPU's own fast code.
    pub fn open(self) -> Result<Option<Device>, Error> {
        match self {
            Self::Cpu => Ok(None),
            Self::CpuDfdx => Ok(Some(Device::exact())),
            Self::Cuda => {
                Device::cuda().map(Some).map_err(|cause| Error::Input(format!("--device cuda: {cause}")))
            }
        }
    }

    pub fn open_for_graphs(self) -> Result<Device, Error> {
        Ok(self.open()?.unwrap_or_else(Device::cpu))
    }
}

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
        let checks = agreement::measure(&self.device.open_for_graphs()?, registry)?;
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
        console::print(console::table(&rows, 1))?;
        match checks.iter().filter(|check| !check.passes()).count() {
            0 => Ok(()),
            failed => Err(Error::Failed(format!("{} failed", console::count(failed, "check")))),
        }
    }
}
