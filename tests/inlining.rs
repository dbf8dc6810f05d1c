//! SIMD code must be inlined into the function that enables its instruction set.
//!
//! Code that is not inlined there cannot inline its intrinsics either. It calls them, which gives the
//! same results many times more slowly, and leaves each one in the program as a function with a name.

#![cfg(all(target_os = "linux", target_arch = "x86_64", not(debug_assertions)))]

use std::arch::x86_64::{_mm256_add_ps, _mm256_set1_ps};
use std::collections::BTreeSet;
use std::hint::black_box;
use std::path::Path;

/// A function that is private to its object file, as every copy of an intrinsic is.
struct Function {
    /// The name of the crate that it was compiled in, and not of the one that defines it.
    compiled_in: String,
    mangled_name: String,
}

impl Function {
    fn is_intrinsic(&self) -> bool {
        self.mangled_name.contains("core_arch") && self.mangled_name.contains("_mm")
    }

    /// Constructors fill registers with constants, once, and need no instruction set around them.
    fn is_splat(&self) -> bool {
        self.mangled_name.contains("_set1_")
    }
}

/// Reads the symbol table of a 64-bit ELF file, where each object file's name precedes its own symbols.
fn local_functions(program: &Path) -> Vec<Function> {
    const SECTION_HEADER_BYTES: usize = 64;
    const SYMBOL_BYTES: usize = 24;
    const SYMBOL_TABLE: usize = 2;
    const LOCAL_FUNCTION: u8 = 2;
    const LOCAL_FILE: u8 = 4;

    let elf = std::fs::read(program).unwrap();
    let number = |at: usize, bytes: usize| {
        elf[at..][..bytes].iter().rev().fold(0, |high, &low| (high << 8) | usize::from(low))
    };
    let header = |section: usize| number(0x28, 8) + section * SECTION_HEADER_BYTES;
    let section_count = number(0x3c, 2);
    let table = (0..section_count).map(header).find(|header| number(header + 4, 4) == SYMBOL_TABLE);
    let table = table.unwrap_or_else(|| panic!("{} has no symbols: do not strip it", program.display()));
    let first_symbol = number(table + 24, 8);
    let table_bytes = number(table + 32, 8);
    let first_name = number(header(number(table + 40, 4)) + 24, 8);

    let mut functions = Vec::new();
    let mut compiled_in = "";
    for symbol in (first_symbol..first_symbol + table_bytes).step_by(SYMBOL_BYTES) {
        let name = std::ffi::CStr::from_bytes_until_nul(&elf[first_name + number(symbol, 4)..]);
        let name = name.unwrap().to_str().unwrap();
        match elf[symbol + 4] {
            LOCAL_FILE => compiled_in = name.split('.').next().unwrap(),
            LOCAL_FUNCTION => {
                functions.push(Function { compiled_in: compiled_in.into(), mangled_name: name.into() });
            }
            _ => {}
        }
    }
    functions
}

/// The intrinsics that are called and not inlined, in the crates whose names start with `prefix`.
/// Other crates may be unoptimised on purpose.
fn called_intrinsics(functions: &[Function], prefix: &str) -> BTreeSet<String> {
    functions
        .iter()
        .filter(|function| function.compiled_in.starts_with(prefix))
        .filter(|function| function.is_intrinsic() && !function.is_splat())
        .map(|function| format!("{}: {}", function.compiled_in, function.mangled_name))
        .collect()
}

#[test]
fn simd_code_is_inlined() {
    let functions = local_functions(Path::new(env!("CARGO_BIN_EXE_quickpaw")));

    let crates_with_simd: BTreeSet<_> = functions
        .iter()
        .filter(|function| {
            function.mangled_name.contains("pulp") && function.mangled_name.contains("vectorize")
        })
        .map(|function| &function.compiled_in)
        .filter(|name| name.starts_with("quickpaw"))
        .collect();
    assert!(
        crates_with_simd.len() >= 2,
        "expected to see the SIMD code of the learner and of the engine, but saw only {crates_with_simd:?}"
    );

    let called = called_intrinsics(&functions, "quickpaw");
    assert!(
        called.is_empty(),
        "a function or closure that uses SIMD lacks #[inline(always)]. \
         `objdump --disassemble --demangle` shows what calls these: {called:#?}"
    );
}

/// Makes the mistake on purpose, so that a compiler or linker that hides it is noticed.
#[test]
fn a_missed_inlining_is_seen() {
    #[inline(never)]
    fn add_without_the_instruction_set() {
        if is_x86_feature_detected!("avx") {
            // SAFETY: the processor has AVX.
            black_box(unsafe {
                _mm256_add_ps(black_box(_mm256_set1_ps(1.0)), black_box(_mm256_set1_ps(2.0)))
            });
        }
    }
    add_without_the_instruction_set();

    let functions = local_functions(&std::env::current_exe().unwrap());
    let called = called_intrinsics(&functions, env!("CARGO_CRATE_NAME"));
    assert!(called.iter().any(|name| name.contains("_mm256_add_ps")), "{called:#?}");
}
