use super::*;

const CLEAN: &str = "age,dose,label\n31,0.5,no\n45,-1.25,yes\n52,2,no\n";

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
