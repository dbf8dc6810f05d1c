//! What training allocates. These tests count every allocation, so they have a process of their own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quickpaw::envs::{Settings, Spaces};
use quickpaw::{Config, Registry, Training};
use quickpaw_agents::{BatchShape, LearnerSettings};

struct Counting {
    live: AtomicUsize,
    peak: AtomicUsize,
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.peak.fetch_max(self.live.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.live.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static BYTES: Counting = Counting { live: AtomicUsize::new(0), peak: AtomicUsize::new(0) };
/// Tests take turns, or each would count the other's bytes.
static TURN: Mutex<()> = Mutex::new(());

#[test]
fn an_iteration_keeps_only_its_row_of_progress() {
    let _turn = TURN.lock();
    for kind in ["agent.kind=dams", "agent.kind=maml"] {
        let small = [
            kind,
            "preset=paper",
            "iterations=60",
            "env.engine=simd",
            "env.horizon=20",
            "batch.tasks=4",
            "agent.hidden=[64,64]",
        ];
        let config = Config::load("quickstart", &small, &Registry::builtin()).unwrap();
        let (folder, mut live) = (tempfile::tempdir().unwrap(), Vec::with_capacity(60));
        let mut training = Training::create(&config, &folder, NonZeroUsize::MIN).unwrap();
        let observe = |_: &_| {
            live.push(BYTES.live.load(Relaxed));
            ControlFlow::Continue(())
        };
        training.run(observe).unwrap();
        assert!(live[59] < live[9] + 50 * 1000, "{kind}: {live:?}");
    }
}

/// The estimate of an iteration's bytes, over its peak.
fn overestimate(method: &str, [tasks, episodes, horizon]: [usize; 3], hidden: [usize; 2]) -> f64 {
    let learner = format!(
        "{method}
        agent.hidden = {hidden:?}
        agent.bruno.model_steps = 1
        agent.dams.model_steps = 1
        batch = {{ tasks = {tasks}, episodes = {episodes} }}
        trpo.cg_steps = 3
        trpo.backtracks = 1
        ppo.epochs = 1
        value.epochs = 1
        "
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    let env = format!("env = {{ id = 'cheetah-dir-v1', engine = 'simd', horizon = {horizon} }}");
    std::fs::write(&path, format!("preset = 'paper'\niterations = 1\n{env}\n{learner}")).unwrap();
    let config = Config::load(path.to_str().unwrap(), &[""; 0], &Registry::builtin()).unwrap();

    let before = BYTES.live.load(Relaxed);
    BYTES.peak.store(before, Relaxed);
    let mut training = Training::create(&config, folder.path().join("run"), NonZeroUsize::MIN).unwrap();
    training.run(|_| ControlFlow::Continue(())).unwrap();
    let peak = BYTES.peak.load(Relaxed) - before;

    let spaces = Spaces::new(20, vec![(-1.0, 1.0); 6], horizon);
    let learner = LearnerSettings::read(
        &mut Settings::new("", learner.parse().unwrap()),
        &spaces,
        &Registry::builtin(),
    )
    .unwrap();
    let replayed = 2 * tasks * episodes * horizon;
    let estimate =
        learner.memory(BatchShape { rounds: 1 + learner.inner_steps(), tasks, episodes, replayed }, 1);
    estimate / peak as f64
}

#[test]
fn every_methods_estimate_is_within_a_factor_of_two_of_its_peak() {
    let _turn = TURN.lock();
    let methods = [
        "agent.kind = 'maml'",
        "agent.kind = 'maml'\nagent.inner_steps = 3\noptimizer = 'ppo'",
        "agent.kind = 'multitask'",
        "agent.kind = 'dams'",
        "agent.kind = 'bruno'",
        "agent.dams.context = 'posterior'\nagent.dams.prior = [{ name = 'goal', choices = [-1, 1] }]\nvalue.hidden = [64, 64]\ntrpo.solver = 'kfac'",
        "agent.dams.context = 'learned'\nvalue.hidden = [64, 64]",
        "agent.dams.context = 'learned'\nvalue.hidden = [64, 64]\noptimizer = 'ppo'",
        "agent.kind = 'bruno'\nagent.bruno.kernel_features = 8",
        "agent.kind = 'rl2'",
        "agent.kind = 'varibad'\nagent.varibad = { model_steps = 1, warm_up = 8, capacity = 1000 }",
        "agent.kind = 'pearl'\nsac = { update_ratio = 0.001, capacity = 1000 }",
    ];
    // In turn: long episodes, many tasks, many episodes, a wide first layer, and many weights.
    let shapes = [
        ([8, 10, 400], [32, 32]),
        ([1000, 1, 1], [32, 32]),
        ([2, 1000, 1], [32, 32]),
        ([1, 2, 2], [512, 256]),
        ([4, 2, 2], [128, 2048]),
    ];
    let mut misses = Vec::new();
    for method in methods {
        for (batch, hidden) in shapes {
            let ratio = overestimate(method, batch, hidden);
            if !(0.5..2.0).contains(&ratio) {
                misses.push(format!("{method} with {batch:?} and {hidden:?}: {ratio:.2}"));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}
