//! A model as the bytes of a safetensors file.

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{Bruno, RealNvp};
use quickpaw_nn::Device;

const VERSION: usize = 1;
/// The format's version, and then the fields of the flow.
const SHAPE: &str = "quickpaw_bruno.shape";
const PARAMETERS: &str = "quickpaw_bruno.parameters";
/// The limit on any size of a flow, so that a damaged file cannot ask for all memory.
const MAX_SIZE: usize = 1 << 20;

impl Bruno {
    /// The contents of a file that [`Self::load`] reads, in every later release too.
    ///
    /// # Panics
    /// Never in practice: safetensors can write any two vectors.
    pub fn save(&self) -> Vec<u8> {
        let RealNvp { dimensions, label_size, couplings, width, depth, features } = self.model.flow;
        let shape =
            [VERSION, dimensions, label_size, couplings, width, depth, features].map(|size| size as f64);
        let data = [&shape[..], &self.parameters]
            .map(|values| values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>());
        let views = data
            .each_ref()
            .map(|bytes| TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes).expect("it fits"));
        safetensors::serialize([SHAPE, PARAMETERS].into_iter().zip(views), None)
            .expect("two vectors can be written")
    }

    /// The model that [`Self::save`] gave these bytes for.
    ///
    /// # Errors
    /// If the bytes are damaged, hold no BRUNO model, or have a newer format. The text says which.
    pub fn load(bytes: &[u8], device: &Device) -> Result<Self, String> {
        let file = SafeTensors::deserialize(bytes)
            .map_err(|cause| format!("damaged, or not a safetensors file: {cause}"))?;
        let numbers = |name: &str| {
            let view = file.tensor(name).ok().filter(|view| view.dtype() == Dtype::F64);
            let view = view.ok_or_else(|| format!("not a BRUNO model: it has no `{name}`"))?;
            Ok::<Vec<_>, String>(view.data().as_chunks().0.iter().copied().map(f64::from_le_bytes).collect())
        };
        let shape: Vec<_> = numbers(SHAPE)?.iter().map(|&size| size as usize).collect();
        let parameters = numbers(PARAMETERS)?;
        let flow = match shape[..] {
            [version, ..] if version > VERSION => {
                return Err(format!("format version {version} is newer than {VERSION}: upgrade quickpaw"));
            }
            [
                _,
                dimensions @ 2..MAX_SIZE,
                label_size @ 1..MAX_SIZE,
                couplings @ ..1000,
                width @ 1..MAX_SIZE,
                depth @ 1..100,
                features @ 1..MAX_SIZE,
            ] => RealNvp { dimensions, label_size, couplings, width, depth, features },
            _ => return Err("damaged: its flow has no valid shape".into()),
        };
        // A coupling has a parameter for each unit and each feature, which bounds what its layout takes.
        if flow.couplings * flow.depth * flow.width.max(flow.features) > parameters.len() {
            return Err("damaged: it has too few parameters for its flow".into());
        }
        let shaped = Self::shaped(flow, device);
        let expected = shaped.layout.size();
        if parameters.len() != expected || !parameters.iter().all(|value| value.is_finite()) {
            return Err(format!("damaged: expected {expected} finite parameters"));
        }
        Ok(Self { parameters, ..shaped })
    }
}
