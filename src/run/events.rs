//! TensorBoard's event files: protocol buffers in TFRecord frames.
//!
//! A running TensorBoard keeps the file open and reads on from where it was, so the file only grows.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use prost::Message;

use crate::trainer::Progress;
use crate::{Error, files};

/// The bytes of a frame before its message: the length, and the length's checksum.
const HEAD: usize = 12;
/// `SessionLog.START`
const START: i32 = 1;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
    #[prost(message, optional, tag = "7")]
    session_log: Option<SessionLog>,
}

#[derive(Message)]
struct SessionLog {
    #[prost(int32, tag = "1")]
    status: i32,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional, so that a zero is written too.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

/// A length and a message, each followed by its masked CRC-32C.
fn frame(event: &Event) -> Vec<u8> {
    let message = event.encode_to_vec();
    let length = (message.len() as u64).to_le_bytes();
    [&length[..], &masked_crc(&length), &message, &masked_crc(&message)].concat()
}

/// The next event and the size of its frame, unless the file ends or is damaged there.
fn read_frame(mut from: impl Read) -> Option<(Event, u64)> {
    let mut head = [0; HEAD];
    from.read_exact(&mut head).ok()?;
    let length = head.first_chunk().filter(|length| masked_crc(*length) == head[8..])?;
    let mut rest = Vec::new();
    from.take(u64::from_le_bytes(*length).saturating_add(4)).read_to_end(&mut rest).ok()?;
    let (message, _) = rest.split_last_chunk().filter(|(message, sum)| masked_crc(message) == **sum)?;
    Some((Event::decode(message).ok()?, (HEAD + rest.len()) as u64))
}

/// Makes the file at `path` show `rows`, and nothing after `iteration`. `started` is the run's start, in
/// seconds since 1970.
pub(crate) fn update(path: &Path, started: f64, rows: &[Progress], iteration: usize) -> Result<(), Error> {
    let update = || -> io::Result<()> {
        // Windows cuts no file that is open for appending.
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let mut reader = BufReader::new(&file);
        let mut intact = 0;
        let mut shown = 0;
        while let Some((event, size)) = read_frame(&mut reader) {
            intact += size;
            shown = event.step - i64::from(event.session_log.is_some());
        }
        // No reader gets past a frame that a crash has torn.
        file.set_len(intact)?;
        file.seek(SeekFrom::Start(intact))?;
        let event = || Event { wall_time: started, ..Event::default() };
        let mut bytes = Vec::new();
        if intact == 0 {
            bytes = frame(&Event { file_version: Some("brain.Event:2".to_owned()), ..event() });
        } else if shown > iteration as i64 {
            // A restart discards its step and all later ones. The first that a server meets is only a start.
            let session_log = Some(SessionLog { status: START });
            bytes = frame(&Event { step: iteration as i64 + 1, session_log, ..event() }).repeat(2);
        }
        bytes.extend(
            rows.iter().filter(|row| row.iteration as i64 > shown).flat_map(|row| record(started, row)),
        );
        file.write_all(&bytes)
    };
    update().map_err(files::cannot_write(path))
}

/// Every column of `row`, with its iteration as the step.
pub(crate) fn record(started: f64, row: &Progress) -> Vec<u8> {
    let fixed = [
        ("env_steps", row.env_steps as f64),
        ("wall_s", row.wall_s),
        ("return_pre", row.return_pre),
        ("return_post", row.return_post),
    ];
    let scalars =
        fixed.into_iter().chain(row.diagnostics.iter().map(|(name, value)| (name.as_str(), *value)));
    let values =
        scalars.map(|(name, value)| Scalar { tag: name.to_owned(), simple_value: Some(value as f32) });
    let summary = Some(Summary { values: values.collect() });
    frame(&Event { wall_time: started + row.wall_s, step: row.iteration as i64, summary, ..Event::default() })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_reader_that_holds_the_file_sees_each_row_and_each_restart() {
        let folder = tempfile::TempDir::new().unwrap();
        let path = folder.path().join("events");
        let rows = Vec::from_iter((1..=4).map(|iteration| Progress { iteration, ..Progress::default() }));
        update(&path, 0.0, &[], 0).unwrap();
        let reader = File::open(&path).unwrap();
        // Restarts are negative.
        let news = |iteration: usize| {
            update(&path, 0.0, &rows[..iteration], iteration).unwrap();
            let events = std::iter::from_fn(|| read_frame(&reader));
            Vec::from_iter(
                events.map(|(event, _)| if event.session_log.is_some() { -event.step } else { event.step }),
            )
        };
        assert_eq!(news(3), [0, 1, 2, 3]);
        assert!(news(3).is_empty());
        assert_eq!(news(1), [-2, -2]);
        assert!(news(1).is_empty());
        assert_eq!(news(4), [2, 3, 4]);

        let whole = fs::read(&path).unwrap();
        for lost in 1..2 * record(0.0, &rows[0]).len() {
            fs::write(&path, [&whole[..whole.len() - lost], &[0xff; 9]].concat()).unwrap();
            update(&path, 0.0, &rows, 4).unwrap();
            assert!(fs::read(&path).unwrap() == whole, "{lost} bytes lost");
        }
    }
}
