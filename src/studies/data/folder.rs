//! Folders of PNG and JPEG files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use image::imageops::FilterType;

use crate::{Error, files, machine};

pub(crate) struct Picture {
    pub path: PathBuf,
    /// Row by row, with any colours side by side.
    pub pixels: Vec<u8>,
}

/// The pictures of each folder under `root` that has any, in the order of their names. Each is
/// cropped to a square and scaled to `size`.
pub(crate) fn image_folders(root: &Path, size: usize, has_colour: bool) -> Result<Vec<Vec<Picture>>, Error> {
    let mut folders = Vec::new();
    let mut pending = vec![root.to_owned()];
    let mut seen = HashSet::new();
    while let Some(folder) = pending.pop() {
        if !seen.insert(folder.canonicalize().map_err(files::bad_input(&folder))?) {
            continue;
        }
        let entries = folder
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
        let mut paths = entries.map_err(files::bad_input(&folder))?;
        // Such as the `._name.png` that macOS leaves in archives.
        paths.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
        paths.sort();
        let (inner, mut images): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
        images.retain(|path| image::ImageFormat::from_path(path).is_ok());
        pending.extend(inner.into_iter().rev());
        folders.extend((!images.is_empty()).then_some(images));
    }
    if folders.is_empty() {
        return Err(files::bad_input(root)("it has no images: expected folders of PNG or JPEG files"));
    }
    machine::require_memory(
        (6 * size * size * folders.iter().map(Vec::len).sum::<usize>()) as f64,
        "--size",
    )?;
    let picture = |path: PathBuf| {
        let reader = image::ImageReader::open(&path)
            .and_then(|reader| reader.with_guessed_format())
            .map_err(files::bad_input(&path))?;
        let mut image = reader.decode().map_err(files::bad_input(&path))?.into_rgba8();
        // What is transparent shows white, as it does in a viewer.
        for image::Rgba([colours @ .., alpha]) in image.pixels_mut() {
            *colours = colours.map(|colour| 255 - (u16::from(255 - colour) * u16::from(*alpha) / 255) as u8);
        }
        let image =
            image::DynamicImage::from(image).resize_to_fill(size as u32, size as u32, FilterType::Triangle);
        Ok(Picture {
            pixels: if has_colour { image.into_rgb8().into_raw() } else { image.into_luma8().into_raw() },
            path,
        })
    };
    folders.into_iter().map(|paths| paths.into_iter().map(picture).collect()).collect()
}
