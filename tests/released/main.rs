//! Every public item of release 0.1.0, as a user's code sees it. The test is that this compiles.
//!
//! These files are frozen: a change that needs an edit here breaks someone's program. A renamed item
//! keeps a deprecated alias. `#[doc(hidden)]` items are not stable, and are left out.

#![allow(dead_code, deprecated, clippy::extra_unused_lifetimes, clippy::type_complexity)]

/// Pins the traits of a type.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {{
        fn require<T: $($bounds)+>() {}
        require::<$type>();
    }};
}

/// Pins the public fields of a struct. Without a last `..`, a user can also build it from these alone.
macro_rules! fields {
    ($name:ident $(<$life:lifetime>)? { $($field:ident: $type:ty,)+ .. }) => {
        let _ = |value: &mut $name $(<$life>)?| {
            $(let _: &mut $type = &mut value.$field;)+
        };
    };
    ($name:ident $(<$life:lifetime>)? { $($field:ident: $type:ty),+ $(,)? }) => {
        fields!($name $(<$life>)? { $($field: $type,)+ .. });
        let _ = |$($field: $type),+| $name { $($field),+ };
    };
}

mod agents;
mod bayes;
mod envs;
mod root;
