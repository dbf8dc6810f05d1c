//! The file of a replay buffer: every trial that has entered it, in order. A record is the count of its
//! numbers as a `u64`, and then those as `f32`, all little-endian.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::path::Path;

use quickpaw_agents::ReplayBuffer;
use serde::{Deserialize, Serialize};

use crate::{Error, files};

/// The start of the file that belongs to a checkpoint. The rest came after that.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recorded {
    bytes: u64,
    /// CRC-32C.
    checksum: u32,
}

impl Recorded {
    /// Appends the trials that `buffer` has gained.
    pub fn append(&mut self, path: &Path, buffer: &mut ReplayBuffer) -> Result<(), Error> {
        let mut bytes = Vec::new();
        for record in buffer.new_records() {
            bytes.extend((record.len() as u64).to_le_bytes());
            bytes.extend(record.into_iter().flat_map(f32::to_le_bytes));
        }
        match self.bytes {
            0 => files::write(path, &bytes)?,
            _ => files::append(path, &bytes)?,
        }
        self.add(&bytes);
        Ok(())
    }

    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.checksum = crc32c::crc32c_append(self.checksum, bytes);
    }

    /// Fills an empty `buffer`, and cuts the rest off the file.
    pub fn restore(self, path: &Path, buffer: &mut ReplayBuffer) -> Result<(), Error> {
        self.read(path, buffer).map_err(|cause| {
            let advice =
                "without its replay buffer the run cannot go on, but --init starts a new one from its policy";
            files::bad_input(path)(format!("{cause}; {advice}"))
        })?;
        let cut = OpenOptions::new().write(true).open(path).and_then(|file| file.set_len(self.bytes));
        cut.map_err(files::cannot_write(path))
    }

    fn read(self, path: &Path, buffer: &mut ReplayBuffer) -> io::Result<()> {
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
            let record: Vec<_> = bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
            buffer.restore(&record).map_err(|_| damaged())?;
        }
        if found == self { Ok(()) } else { Err(damaged()) }
    }
}
