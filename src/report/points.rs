//! Every plotted point, as long-form CSV.

use super::figure::Panel;
use crate::Error;
use crate::files::escape_formula;

const HEADER: [&str; 11] =
    ["plot", "env", "setting", "group", "runs", "quantity", "x_name", "x", "y", "low", "high"];

pub(super) fn csv<'a>(figures: impl Iterator<Item = &'a Panel>) -> Result<Vec<u8>, Error> {
    let failed = |cause: csv::Error| Error::Failed(format!("cannot make the table: {cause}"));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEADER).map_err(failed)?;
    for Panel { plot, env, figure } in figures {
        let setting = figure.title.strip_prefix(env).unwrap_or_default().trim_start_matches(", ");
        for series in &figure.series {
            let plot = plot.name();
            let runs = series.runs.to_string();
            let texts =
                [&plot, env.as_str(), setting, &series.label, &runs, &series.quantity, &figure.x_label]
                    .map(escape_formula);
            for (x, y) in &series.points {
                let numbers = [*x, y.value, y.low, y.high].map(|number| number.to_string());
                writer.write_record(texts.iter().chain(&numbers)).map_err(failed)?;
            }
        }
    }
    writer.into_inner().map_err(|cause| failed(cause.into_error().into()))
}
