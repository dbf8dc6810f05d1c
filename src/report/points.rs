//! Every plotted point, as long-form CSV.

use super::figure::Panel;
use crate::Error;
use crate::files::escape_formula;

const HEADER: [&str; 11] =
    ["plot", "env", "setting", "group", "runs", "quantity", "x_name", "x", "y", "low", "high"];

pub(super) fn csv<'a>(figures: impl Iterator<Item = &'a Panel>) -> Result<Vec<u8>, Error> {
    let mut records = Vec::new();
    for Panel { plot, env, setting, figure } in figures {
        for series in &figure.series {
            let runs = series.runs.to_string();
            let texts = [plot.name(), env, setting, &series.label, &runs, &series.quantity, &figure.x_label]
                .map(escape_formula);
            for (x, y) in &series.points {
                records.push(
                    [&texts[..], &[*x, y.value, y.low, y.high].map(|number| number.to_string())].concat(),
                );
            }
        }
    }
    write_csv(&HEADER, records)
}

pub(super) fn write_csv(
    header: &[&str],
    records: impl IntoIterator<Item = Vec<String>>,
) -> Result<Vec<u8>, Error> {
    let failed = |cause: csv::Error| Error::Failed(format!("cannot make the table: {cause}"));
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header).map_err(failed)?;
    records.into_iter().try_for_each(|record| writer.write_record(record)).map_err(failed)?;
    writer.into_inner().map_err(|cause| failed(cause.into_error().into()))
}
