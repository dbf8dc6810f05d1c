//! Users' data sets.

mod folder;
mod idx;
mod table;

use std::path::Path;

pub(super) use self::folder::{Picture, image_folders};
pub(super) use self::table::Table;
use crate::{Error, files};

/// Images of one size, by class.
pub(super) struct Classes {
    /// Height, width and channels.
    pub shape: [usize; 3],
    /// For each class, its images one after another.
    pub images: Vec<Vec<u8>>,
}

impl Classes {
    /// With `labels`, the file is `[images, height, width]`. Without, it is `[classes, images, height,
    /// width]`. Either may end with an axis of channels.
    pub fn from_idx(path: &Path, labels: Option<&Path>) -> Result<Self, Error> {
        let (sizes, pixels) = idx::read(path)?;
        let leading = if labels.is_some() { 1 } else { 2 };
        let shape = match *sizes.get(leading..).unwrap_or_default() {
            [height, width] => [height, width, 1],
            [height, width, channels @ 1..=4] => [height, width, channels],
            _ => {
                let expected =
                    "[images, height, width] with --labels, or [classes, images, height, width] without";
                return Err(files::bad_input(path)(format!(
                    "its shape is {sizes:?}: expected {expected}, and then perhaps 1 to 4 channels"
                )));
            }
        };
        let Some(labels_path) = labels else {
            return Ok(Self {
                shape,
                images: pixels.chunks(pixels.len() / sizes[0]).map(Vec::from).collect(),
            });
        };
        let (label_sizes, labels) = idx::read(labels_path)?;
        let mut images = vec![Vec::new(); 256];
        if label_sizes != sizes[..1] {
            return Err(files::bad_input(labels_path)(format!(
                "its shape is {label_sizes:?}: expected a label for each of the {} images",
                sizes[0]
            )));
        }
        pixels
            .chunks(pixels.len() / sizes[0])
            .zip(labels)
            .for_each(|(image, label)| images[usize::from(label)].extend(image));
        images.retain(|class| !class.is_empty());
        Ok(Self { shape, images })
    }

    /// Every folder with images is a class.
    pub fn from_folder(path: &Path, size: usize, has_colour: bool) -> Result<Self, Error> {
        let pixels = |folder: Vec<Picture>| folder.into_iter().flat_map(|picture| picture.pixels).collect();
        Ok(Self {
            shape: [size, size, if has_colour { 3 } else { 1 }],
            images: image_folders(path, size, has_colour)?.into_iter().map(pixels).collect(),
        })
    }

    /// Refuses the set, as the file `path`, unless it has `classes` classes of `images` images each.
    pub fn require(&self, path: &Path, classes: usize, images: usize) -> Result<(), Error> {
        let count = self.images.len();
        let fewest = (0..count).map(|class| self.count(class)).min().unwrap_or(0);
        if count < classes || fewest < images {
            return Err(files::bad_input(path)(format!(
                "it has {count} classes, the smallest of {fewest} images: expected at least {classes} classes of at least {images}"
            )));
        }
        Ok(())
    }

    /// Numbers in an image.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The images in a class.
    pub fn count(&self, class: usize) -> usize {
        self.images[class].len() / self.size()
    }

    /// The pixels of one image, scaled to run from −1 to 1.
    pub fn image(&self, class: usize, index: usize) -> impl Iterator<Item = f64> {
        self.images[class][index * self.size()..][..self.size()]
            .iter()
            .map(|&pixel| f64::from(pixel) / 127.5 - 1.0)
    }
}
