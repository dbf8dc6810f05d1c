//! The learner's hot kernels: `cargo bench -p quickpaw-agents`.

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    quickpaw_agents::kernels::each(|name, kernel| {
        criterion.bench_function(name, |bencher| bencher.iter(&mut *kernel));
    });
    criterion.final_summary();
}
