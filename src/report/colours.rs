//! Gives a method the same colour in every figure.

use crate::picture::COLOURS;

/// Each has the colour of its place. The first seven colours are the ones that are easiest to tell apart.
const METHODS: [&str; 7] = ["dams", "maml", "bruno", "multitask", "rl2", "varibad", "pearl"];

/// A colour for each of `methods`, all different while there are enough.
///
/// The first to name one of [`METHODS`] has its colour. Any other name picks one of the remaining colours by
/// its checksum, and so keeps it too, unless that is taken. Repeats, such as the variants of a sweep, take the
/// clearest of what is left.
pub(super) fn assign<'a>(methods: impl IntoIterator<Item = &'a str>) -> Vec<usize> {
    let names: Vec<_> = methods.into_iter().map(|name| name.to_lowercase().replace('²', "2")).collect();
    let own = |name: &String| {
        let spare = crc32c::crc32c(name.as_bytes()) as usize % (COLOURS.len() - METHODS.len());
        METHODS.iter().position(|method| method == name).unwrap_or(METHODS.len() + spare)
    };
    let mut colours = vec![None; names.len()];
    for (at, name) in names.iter().enumerate() {
        colours[at] = Some(own(name)).filter(|colour| !colours.contains(&Some(*colour)));
    }
    for at in 0..names.len() {
        // The colours of the commonest methods come last, so that a variant is not taken for one of them.
        let mut order = (4..COLOURS.len()).chain((0..4).rev());
        colours[at] = colours[at].or_else(|| order.find(|colour| !colours.contains(&Some(*colour))));
    }
    colours.into_iter().zip(0..).map(|(colour, at)| colour.unwrap_or(at)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_keeps_its_colour_in_any_company() {
        assert_eq!(assign(["BRUNO", "PEARL", "DAMS", "RL²"]), [2, 6, 0, 4]);
        assert_eq!(assign(["dams", "dams", "dams", "rl2", "maml"]), [0, 5, 6, 4, 1]);
        assert_eq!(assign(["maml", "Reptile"])[1], assign(["reptile"])[0]);
        let mut many = assign(["a", "b", "c", "d", "e", "f", "g", "dams", "dams", "h", "i", "maml"]);
        many.sort_unstable();
        assert_eq!(many, Vec::from_iter(0..12));
    }
}
