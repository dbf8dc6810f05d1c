//! The physics engines: `cargo bench --workspace --bench engines`.

use criterion::{Criterion, Throughput};
use quickpaw_envs::kernels;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("physics");
    group.throughput(Throughput::Elements(kernels::STEPS as u64)).sample_size(10);
    kernels::each(|engine, deviation, kernel| {
        group.bench_function(format!("{engine}/controls-{deviation}"), |bencher| bencher.iter(&mut *kernel));
    });
    group.finish();
    criterion.final_summary();
}
