//! The file of a replay buffer: trials in the order in which they entered it. A record is the count of its numbers as
//! a `u64`, and then those as `f32`, all little-endian.
//!
//! When half of the file is trials that have left, a successor is written without them. It takes the file's place once
//! a checkpoint refers to it, so one of the two always belongs to the checkpoint.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use quickpaw_agents::ReplayBuffer;
use serde::{Deserialize, Serialize};

use super::layout::REPLAY;
use crate::{Error, files};

const SUCCESSOR: &str = "replay.next.bin";

/// The start of the file that belongs to a checkpoint. The rest came after that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recorded {
    bytes: u64,
    /// CRC-32C.
    checksum: u32,
}

pub(crate) fn take_successor(folder: &Path) -> Result<(), Error> {
    let path = folder.join(REPLAY);
    fs::rename(folder.join(SUCCESSOR), &path).map_err(files::cannot_write(&path))
}

impl Recorded {
    /// Appends the trials that `buffer` has gained to the file in `folder`, or writes the successor if it starts anew.
    pub fn append(&mut self, folder: &Path, buffer: &mut ReplayBuffer) -> Result<(), Error> {
        let is_successor = buffer.starts_anew();
        let path = folder.join(if is_successor { SUCCESSOR } else { REPLAY });
        if is_successor {
            *self = Self::default();
        }
        let mut write = || {
            let file = if self.bytes == 0 {
                File::create(&path)
            } else {
                OpenOptions::new().append(true).open(&path)
            };
            let mut file = BufWriter::new(file?);
            for record in buffer.new_records() {
                let mut bytes = Vec::from((record.len() as u64).to_le_bytes());
                bytes.extend(record.into_iter().flat_map(f32::to_le_bytes));
                self.add(&bytes);
                file.write_all(&bytes)?;
            }
            file.flush()?;
            if is_successor { file.get_ref().sync_data() } else { Ok(()) }
        };
        write().map_err(files::cannot_write(&path))
    }

    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.checksum = crc32c::crc32c_append(self.checksum, bytes);
    }

    /// Fills an empty `buffer` from the file in `folder`, and cuts the rest off that.
    pub fn restore(self, folder: &Path, buffer: &mut ReplayBuffer) -> Result<(), Error> {
        let successor = folder.join(SUCCESSOR);
        if self.read(&successor, |_| true).is_ok() {
            take_successor(folder)?;
        }
        let path = folder.join(REPLAY);
        self.read(&path, |record| buffer.restore(record).is_ok()).map_err(|cause| {
            let advice =
                "without its replay buffer the run cannot go on, but --init starts a new one from its policy";
            files::bad_input(&path)(format!("{cause}; {advice}"))
        })?;
        drop(fs::remove_file(successor));
        let cut = OpenOptions::new().write(true).open(&path).and_then(|file| file.set_len(self.bytes));
        cut.map_err(files::cannot_write(&path))
    }

    /// Hands each record to `take`, which says whether it is a trial.
    fn read(self, path: &Path, mut take: impl FnMut(&[f32]) -> bool) -> io::Result<()> {
        let damaged = || io::Error::other("damaged, cut short, or of another run");
        let mut file = BufReader::new(File::open(path)?).take(self.bytes);
        let mut found = Self::default();
        while found.bytes < self.bytes {
            let mut count = [0; 8];
            file.read_exact(&mut count).map_err(|_| damaged())?;
            let mut bytes = Vec::new();
            (&mut file).take(u64::from_le_bytes(count).saturating_mul(4)).read_to_end(&mut bytes)?;
            found.add(&count);
            found.add(&bytes);
            if !take(&Vec::from_iter(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)))) {
                return Err(damaged());
            }
        }
        if found == self { Ok(()) } else { Err(damaged()) }
    }
}
