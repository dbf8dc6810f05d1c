//! TensorBoard's event files: protocol buffers in TFRecord frames.

use prost::Message;

use crate::trainer::Progress;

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

/// A length and a message, each followed by its masked CRC-32C.
fn frame(event: &Event) -> Vec<u8> {
    let masked =
        |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let message = event.encode_to_vec();
    let length = (message.len() as u64).to_le_bytes();
    [&length[..], &masked(&length), &message, &masked(&message)].concat()
}

/// What a file begins with. `started` is the run's start, in seconds since 1970.
pub(crate) fn opening(started: f64) -> Vec<u8> {
    frame(&Event { wall_time: started, file_version: Some("brain.Event:2".to_owned()), ..Event::default() })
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
    frame(&Event { wall_time: started + row.wall_s, step: row.iteration as i64, file_version: None, summary })
}
