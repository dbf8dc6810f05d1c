//! IDX files of unsigned bytes, as MNIST comes in: plain, or gzipped.

use std::io::Read;
use std::path::Path;

use crate::{Error, files};

const MAX_BYTES: u64 = 2 << 30;

/// The size of each axis, and the bytes.
pub(super) fn read(path: &Path) -> Result<(Vec<usize>, Vec<u8>), Error> {
    let stored = files::read(path, MAX_BYTES)?;
    let is_gzipped = stored.starts_with(&[0x1f, 0x8b]);
    let parsed =
        if is_gzipped { parse(flate2::read::MultiGzDecoder::new(&stored[..])) } else { parse(&stored[..]) };
    parsed.map_err(files::bad_input(path))
}

fn parse(mut file: impl Read) -> Result<(Vec<usize>, Vec<u8>), String> {
    let mut word = || {
        let mut bytes = [0; 4];
        file.read_exact(&mut bytes)
            .map(|()| bytes)
            .map_err(|cause| format!("not an IDX file, or cut short: {cause}"))
    };
    let axes = match word()? {
        [0, 0, 8, axes @ 1..=5] => axes,
        [0, 0, kind @ 9..=14, _] => {
            return Err(format!("its IDX type is {kind:#04x}: expected unsigned bytes, 0x08"));
        }
        _ => return Err("not an IDX file: it does not start with the bytes 0, 0, 8 and 1 to 5".into()),
    };
    let sizes =
        (0..axes).map(|_| Ok(u32::from_be_bytes(word()?) as usize)).collect::<Result<Vec<_>, String>>()?;
    let total = sizes.iter().fold(1u64, |total, &size| total.saturating_mul(size as u64));
    if !(1..=MAX_BYTES).contains(&total) {
        return Err(format!("its shape is {sizes:?}: expected 1 to {MAX_BYTES} bytes in all"));
    }
    let mut bytes = Vec::new();
    file.take(total + 1).read_to_end(&mut bytes).map_err(|cause| format!("damaged: {cause}"))?;
    match bytes.len() as u64 {
        found if found < total => {
            Err(format!("cut short: it has {found} of the {total} bytes that its shape {sizes:?} needs"))
        }
        found if found > total => {
            Err(format!("it has more than the {total} bytes that its shape {sizes:?} needs"))
        }
        _ => Ok((sizes, bytes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_must_have_just_what_its_header_says() {
        let file = [0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 3, 7, 8, 9, 0];
        assert_eq!(parse(&file[..15]), Ok((vec![1, 3], vec![7, 8, 9])));
        let huge = [&[0, 0, 8, 3][..], &[255; 12]].concat();
        for (bytes, part) in [
            (&file[..14], "has 2 of the 3"),
            (&file, "more than"),
            (&file[1..], "not an IDX"),
            (&huge, "in all"),
            (&[], "cut short"),
        ] {
            assert!(parse(bytes).unwrap_err().contains(part), "{part}");
        }
    }
}
