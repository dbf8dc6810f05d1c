//! Safetensors files whose metadata says what they are, and whether they are intact.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use quickpaw_agents::{Tensor, Tensors};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::migrate::require_readable;
use crate::{Error, VERSION, files};

/// Several times the largest network that a config can ask for.
const MAX_BYTES: u64 = 8 << 30;
/// The header's length comes first.
const HEADER_START: usize = 8;

/// A kind of file.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub name: &'static str,
    pub version: u32,
}

pub(crate) struct Container {
    pub metadata: BTreeMap<String, String>,
    pub tensors: Tensors,
}

fn bytes_of(tensor: &Tensor) -> Vec<u8> {
    tensor.values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

impl Container {
    pub fn new<'a>(metadata: impl IntoIterator<Item = (&'a str, String)>, tensors: Tensors) -> Self {
        Self { metadata: metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(), tensors }
    }

    /// The metadata called `key`.
    pub fn field<T: FromStr>(&self, key: &str) -> Result<T, String> {
        let value = self.metadata.get(key).and_then(|text| text.parse().ok());
        value.ok_or_else(|| format!("damaged: its metadata has no valid `{key}`"))
    }

    /// CRC-32C of the tensors' names and values, and of the metadata that a format adds.
    pub fn checksum(&self) -> String {
        let general = ["checksum", "format", "format_version", "version"];
        let metadata = self.metadata.iter().filter(|(key, _)| !general.contains(&key.as_str()));
        let parts = (metadata.map(|(key, value)| (key, value.clone().into_bytes())))
            .chain(self.tensors.iter().map(|(name, tensor)| (name, bytes_of(tensor))));
        let add = |sum, (name, bytes): (&String, Vec<u8>)| {
            crc32c::crc32c_append(crc32c::crc32c_append(sum, name.as_bytes()), &bytes)
        };
        format!("{:08x}", parts.fold(0, add))
    }

    pub fn write(&self, format: Format, path: &Path) -> Result<(), Error> {
        files::write(path, self.encode(format).map_err(files::cannot_write(path))?)
    }

    fn encode(&self, format: Format) -> Result<Vec<u8>, SafeTensorError> {
        let general = [
            ("format", format.name.to_owned()),
            ("format_version", format.version.to_string()),
            ("version", VERSION.to_owned()),
            ("checksum", self.checksum()),
        ];
        let metadata =
            self.metadata.clone().into_iter().chain(general.map(|(key, value)| (key.to_owned(), value)));
        let data: Vec<_> = self.tensors.values().map(bytes_of).collect();
        let views = self.tensors.iter().zip(&data).map(|((name, tensor), data)| {
            TensorView::new(Dtype::F32, tensor.shape.into(), data).map(|view| (name, view))
        });
        let mut bytes =
            safetensors::serialize(views.collect::<Result<Vec<_>, _>>()?, Some(metadata.collect()))?;

        // The library writes metadata in the order of a hash map, but equal states must be equal files.
        let length = SafeTensors::read_metadata(&bytes)?.0;
        let header = &mut bytes[HEADER_START..][..length];
        let mut sorted: serde_json::Value = serde_json::from_slice(header)?;
        sorted.sort_all_objects();
        serde_json::to_writer(header, &sorted)?;
        Ok(bytes)
    }

    pub fn read(format: Format, path: &Path) -> Result<Self, Error> {
        Self::decode(format, &files::read(path, MAX_BYTES)?).map_err(files::bad_input(path))
    }

    fn decode(format: Format, bytes: &[u8]) -> Result<Self, String> {
        let damaged = |cause| format!("damaged, or not a safetensors file: {cause}");
        let metadata = SafeTensors::read_metadata(bytes).map_err(damaged)?.1.metadata().clone();
        let mut container =
            Self { metadata: metadata.into_iter().flatten().collect(), tensors: Tensors::new() };
        match container.field::<String>("format") {
            Ok(name) if name == format.name => {}
            Ok(name) => return Err(format!("not a {}: its format is {name:.80}", format.name)),
            Err(_) => return Err(format!("not a {}: its metadata names no format", format.name)),
        }
        require_readable(container.field("format_version")?, format.version)?;
        for (name, view) in SafeTensors::deserialize(bytes).map_err(damaged)?.iter() {
            let (Dtype::F32, &[rows, columns]) = (view.dtype(), view.shape()) else {
                return Err(format!("damaged: tensor `{name}` is not a matrix of F32"));
            };
            let values = view.data().as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
            container.tensors.insert(name.to_owned(), Tensor { shape: [rows, columns], values });
        }
        if container.field::<String>("checksum")? != container.checksum() {
            return Err("damaged: its contents do not match its checksum".to_owned());
        }
        Ok(container)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { name: "test file", version: 1 };

    fn sample() -> Container {
        let tensor = Tensor { shape: [2, 2], values: vec![1.0, -2.0, 0.5, 3.0] };
        Container::new(
            [("note", "\"ü\"\n".to_owned()), ("count", "7".to_owned())],
            [("w".to_owned(), tensor)].into(),
        )
    }

    #[test]
    fn equal_contents_give_equal_bytes() {
        let bytes = sample().encode(FORMAT).unwrap();
        assert!((0..20).all(|_| sample().encode(FORMAT).unwrap() == bytes));
        let read = Container::decode(FORMAT, &bytes).unwrap();
        assert_eq!((read.field("count"), read.tensors), (Ok(7), sample().tensors));
    }

    #[test]
    fn no_flipped_bit_or_cut_changes_the_contents_unnoticed() {
        let bytes = sample().encode(FORMAT).unwrap();
        for at in 0..bytes.len() {
            assert!(Container::decode(FORMAT, &bytes[..at]).is_err());
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            if let Ok(read) = Container::decode(FORMAT, &flipped) {
                assert_eq!((read.field("count"), read.tensors), (Ok(7), sample().tensors), "byte {at}");
            }
        }
    }

    #[test]
    fn other_formats_and_later_versions_are_named() {
        let refusal = |format| Container::decode(FORMAT, &sample().encode(format).unwrap()).err().unwrap();
        assert!(refusal(Format { version: 2, ..FORMAT }).contains("format version 2 is newer"));
        assert_eq!(refusal(Format { name: "pt", ..FORMAT }), "not a test file: its format is pt");
    }
}
