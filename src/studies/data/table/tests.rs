use quickpaw_envs::Stream;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::*;

const CLEAN: &str = "age,dose,label\n31,0.5,no\n45,-1.25,yes\n52,2,no\n";

#[test]
fn an_empty_column_is_never_replaced_by_another_as_the_label() {
    for header in ["age,dose,label", "age,dose,outcome"] {
        let refusal = Table::parse(&format!("{header}\n31,0,\n45,1,\n52,0,\n"), None, None).unwrap_err();
        assert!(refusal.contains("is empty"), "{refusal}");
    }
    assert_eq!(
        Table::parse(&CLEAN.replace("label", "label,notes"), None, None),
        Table::parse(CLEAN, None, None)
    );
}

#[test]
fn it_reads_the_same_however_it_was_saved() {
    let clean = Table::parse(CLEAN, None, None).unwrap();
    assert_eq!(
        (&clean.features[..], &clean.labels[..]),
        (&[31.0, 0.5, 45.0, -1.25, 52.0, 2.0][..], &[0, 1, 0][..])
    );
    for text in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace("no", " NO "),
        CLEAN.replace(',', "  "),
        CLEAN.replace('\n', ",\n,,,\n\n"),
        CLEAN.replace("45", "\"45\"").replace(',', ", "),
        format!("A batch of 3 people, in spring\n\n{CLEAN}"),
        format!("TestBatch,,\n{CLEAN}"),
        format!("sep=,\n{CLEAN}"),
        ",age,dose,label\n0,31,0.5,no\n1,45,-1.25,yes\n2,52,2,no\n".to_owned(),
    ] {
        assert_eq!(Table::parse(&text, None, None).as_ref(), Ok(&clean), "{text:?}");
    }
    assert_eq!(Table::parse(CLEAN.split_once('\n').unwrap().1, None, None).unwrap().features, clean.features);
    let ambiguous = Table::parse("31,5 stars\n45,1 star\n", None, None).unwrap();
    assert_eq!(ambiguous.features, [31.0, 45.0]);
    let turned = Table::parse("Label,Dose,Age\nyes,7,20\n", None, Some(&clean)).unwrap();
    assert_eq!((turned.features, turned.labels), (vec![20.0, 7.0], vec![1]));
}

#[test]
fn what_cannot_be_used_is_named() {
    for (text, label, part) in [
        (CLEAN.replace("-1.25", "?"), None, "line 3 has `?` under `dose`"),
        (CLEAN.replace("-1.25", ""), None, "line 3 has nothing under `dose`"),
        (CLEAN.replace("0.5", "0,5"), None, "line 2 has 4 cells"),
        (CLEAN.replace("2,no", "2,maybe"), None, "has 3 value(s)"),
        (CLEAN.to_owned(), Some("lable"), "did you mean `label`?"),
        ("age,label\n".to_owned(), None, "no rows"),
        (String::new(), None, "two or more columns"),
    ] {
        let message = Table::parse(&text, label, None).unwrap_err();
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_separator_of_thousands_is_never_taken_for_a_decimal_mark() {
    let table = |separator: &str, [pay, rate]: [[&str; 3]; 2]| {
        let rows: String =
            (0..6).map(|row| format!("{}#{}#{}\n", pay[row % 3], rate[row % 3], row % 2)).collect();
        Table::parse(&format!("pay#rate#label\n{rows}").replace('#', separator), None, None)
    };
    for separator in ["\t", ";", "|", " "] {
        for columns in [
            [["950", "1,050", "-12,345"], ["1", "2", "3"]],
            [["950", "1,051", "2"], ["0.5", "2", "3"]],
            [["950.5", "1,051", "2.5"], ["0,5", "2", "3"]],
            [["950", "1.051", "2"], ["0,5", "2", "3"]],
            [["950", "1.051", "1.100"], ["1", "2", "3"]],
            [["950", "1,000,000", "2"], ["1", "2", "3"]],
        ] {
            let message = table(separator, columns).unwrap_err();
            assert!(message.contains("under `pay`"), "{message}");
        }
        for columns in [
            [["950", "1,050", "2,5"], ["1", "2", "3"]],
            [["950", "1,050", "2"], ["0,125", "2", "3"]],
            [["950,000", "1,050", "2,000"], ["1", "2", "3"]],
            [["950", "1.050", "2"], ["0.5", "2", "3"]],
        ] {
            assert_eq!(table(separator, columns).unwrap().features[2], 1.05, "{columns:?}");
        }
        assert_eq!(table(separator, [["950", "1.051", "2"], ["1", "2", "3"]]).unwrap().features[2], 1.051);
    }
}

#[test]
fn a_row_past_the_limit_is_refused_wherever_it_stands() {
    let wide = "0,".repeat(600_000);
    for text in [
        wide.clone(),
        format!("{CLEAN}{wide}"),
        format!("{CLEAN}\"{}", CLEAN.repeat(30_000)),
        format!("{CLEAN}{}{CLEAN}", "\n".repeat(2 << 20)),
    ] {
        let message = Table::parse(&text, None, None).unwrap_err();
        assert!(message.contains("the limit of a row is 1048576 bytes"), "{message}");
    }
}

/// A table with both classes, and numbers of many sizes.
fn random_table(rng: &mut impl Rng) -> Table {
    let width = rng.random_range(1..6);
    // With very few rows, `0,5 no` is as well a feature 0 and a label `5 no`.
    let rows = rng.random_range(8..16);
    let has_header = rng.random();
    let stem = if has_header { "größe" } else { "x" };
    let feature = |_| match rng.random_range(0..3) {
        0 => f64::from(rng.random_range(10..100)),
        _ => rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-8..8)),
    };
    let features = (0..rows * width).map(feature).collect();
    let classes = [["no", "yes"], ["0", "1"], ["-1", "1"]].choose(rng).unwrap();
    Table {
        names: (1..=width).map(|number| format!("{stem}{number}")).collect(),
        has_header,
        features,
        classes: classes.map(String::from).into(),
        labels: (0..rows).map(|row| if row < 2 { row } else { rng.random_range(0..2) }).collect(),
    }
}

/// Writes `table` with a random separator, line end, decimal mark, quoting and byte order mark.
fn write(table: &Table, rng: &mut impl Rng) -> String {
    let separator = *["\t", ";", ",", "|", " "].choose(rng).unwrap();
    let line_end = *["\n", "\r\n", "\r"].choose(rng).unwrap();
    let decimal_mark = if separator != "," && rng.random() { "," } else { "." };
    let quote = *["", "\""].choose(rng).unwrap();
    let byte_order_mark = *["", "\u{feff}"].choose(rng).unwrap();
    let last_line_end = *["", line_end].choose(rng).unwrap();

    let line = |cells: &[String], last: &str| {
        let cells = cells.iter().map(String::as_str).chain([last]);
        cells.map(|cell| format!("{quote}{cell}{quote}")).collect::<Vec<_>>().join(separator)
    };
    let mut lines = Vec::from_iter(table.has_header.then(|| line(&table.names, "label")));
    for (row, &label) in table.features.chunks(table.names.len()).zip(&table.labels) {
        let cells: Vec<_> = row.iter().map(|value| value.to_string().replace('.', decimal_mark)).collect();
        lines.push(line(&cells, &table.classes[label]));
    }
    format!("{byte_order_mark}{}{last_line_end}", lines.join(line_end))
}

#[test]
fn any_table_reads_back_in_any_dialect() {
    for seed in 0..2000 {
        let mut rng = Stream::new(seed).rng();
        let table = random_table(&mut rng);
        let text = write(&table, &mut rng);
        assert_eq!(Table::parse(&text, None, None), Ok(table), "{text:?}");
    }
}

#[test]
fn a_damaged_file_gives_an_error_or_a_whole_table() {
    const PIECES: [&str; 18] = [
        "", ",", ";", "\t", " ", "|", "\"", "\n", "\r", "\0", "\u{feff}", "−", "7", ".", "1e999", "nan",
        "sep=", "label",
    ];
    let mut accepted = 0;
    for seed in 0..5000 {
        let mut rng = Stream::new(seed).rng();
        let original = random_table(&mut rng);
        let mut letters: Vec<_> = write(&original, &mut rng).chars().collect();
        for _ in 0..rng.random_range(1..4) {
            let start = rng.random_range(0..=letters.len());
            let end = letters.len().min(start + [0, 1, 3, 50].choose(&mut rng).unwrap());
            letters.splice(start..end, PIECES.choose(&mut rng).unwrap().chars());
        }
        let text = String::from_iter(letters);
        let label = *[None, None, Some("1"), Some("label")].choose(&mut rng).unwrap();
        let like = rng.random::<bool>().then_some(&original);
        let Ok(table) = Table::parse(&text, label, like) else { continue };
        accepted += 1;
        assert_eq!(table.features.len(), table.names.len() * table.labels.len(), "{text:?}");
        assert!(table.features.iter().all(|value| value.is_finite()), "{text:?}");
        assert!(table.classes.len() == 2 && !table.labels.is_empty(), "{text:?}");
        assert!(table.labels.iter().all(|&label| label < 2), "{text:?}");
    }
    assert!((100..4900).contains(&accepted), "{accepted} were accepted, so one outcome is hardly tested");
}
