//! `quickpaw::bayes`.

use std::fmt::Debug;
use std::ops::{Add, Mul, Range, Sub};

use quickpaw::bayes::{
    Adam, Adapter, Batch, Belief, Bruno, Classifier, Cnn, Dams, Device, Graph, MultiplicativeLayer, Niaf,
    Process, RealNvp, Round, Sampler, Sequences, Sghmc, Sgld, StepInfo, Stored, Svgd, Target, Var,
};
use rand::Rng;

fn adam() {
    implements!(Adam: Debug + Clone + PartialEq + Send + Sync);
    fields!(Adam { moments: [Vec<f64>; 2], steps: u32, .. });
    let _: fn(usize) -> Adam = Adam::new;
    let _: fn(&mut Adam, &mut [f64], &[f64], f64) = Adam::ascend;
}

fn adapter() {
    implements!(Adapter: Debug + Clone + Copy + PartialEq + Send + Sync);
    let _: fn(f64, f64) -> Adapter = Adapter::new;
    let _: fn(&Adapter, &[f64], &[f64], usize) -> Vec<f64> = Adapter::velocities;
}

fn belief() {
    implements!(Belief: Debug + Clone + PartialEq + Send + Sync);
    fields!(Belief { count: usize, means: Vec<f64>, variances: Vec<f64>, .. });
    let _: fn(&Belief, &[f64]) -> f64 = Belief::log_density;
}

fn bruno() {
    implements!(Bruno: Debug + Clone + Send + Sync);
    fields!(Bruno { parameters: Vec<f64>, .. });
    let _: fn(&Bruno) -> Vec<u8> = Bruno::save;
    let _: fn(&[u8], &Device) -> Result<Bruno, String> = Bruno::load;
    let _: fn(RealNvp, &Device, &mut dyn Rng) -> Bruno = Bruno::new;
    let _: fn(&Bruno) -> RealNvp = Bruno::flow;
    let _: fn(&Bruno) -> Process = Bruno::process;
    let _: fn(&Bruno, &[f64], &[f64]) -> (Vec<f64>, Vec<f64>) = Bruno::encode;
    let _: fn(&Bruno, &[f64], &[f64]) -> Vec<f64> = Bruno::decode;
    let _: fn(&Bruno, &mut Belief, &[f64], &[f64]) = Bruno::observe;
    let _: fn(&Bruno, &Belief, &[f64], &[f64]) -> Vec<f64> = Bruno::score;
    let _: fn(&Bruno, &Belief, &[f64], f64, &mut dyn Rng) -> Vec<f64> = Bruno::sample;
    let _: fn(&mut Bruno, &Sequences, &mut Adam, f64) -> f64 = Bruno::train;
    let _: fn(&Bruno, &Sequences) -> (Vec<f64>, f64) = Bruno::gradient;
}

fn process() {
    implements!(Process: Debug + Clone + PartialEq + Send + Sync);
    fields!(Process { means: Vec<f64>, variances: Vec<f64>, covariances: Vec<f64>, .. });
    let _: fn(&Process) -> Belief = Process::prior;
    let _: fn(&Process, &mut Belief, &[f64]) = Process::observe;
}

fn real_nvp() {
    implements!(RealNvp: Debug + Clone + Copy + PartialEq + Send + Sync);
    fields!(RealNvp {
        dimensions: usize,
        label_size: usize,
        couplings: usize,
        width: usize,
        depth: usize,
        features: usize,
        ..
    });
    const _: f64 = RealNvp::SCALE_LIMIT;
    let _: fn(usize, usize, usize, usize) -> RealNvp = RealNvp::new;
    let _: fn(&RealNvp) -> [usize; 2] = RealNvp::halves;
    let _: fn(&RealNvp) -> Vec<[usize; 2]> = RealNvp::shapes;
}

fn sequences() {
    implements!(Sequences: Debug + Clone + Default + Send + Sync);
    fields!(Sequences { observations: Vec<f64>, labels: Vec<f64>, given: Vec<usize> });
}

fn batch() {
    implements!(Batch: Debug + Clone + Default + Send + Sync);
    fields!(Batch { images: Vec<f64>, labels: Vec<usize> });
}

fn classifier() {
    implements!(Classifier: Debug + Clone + Send + Sync);
    let _: fn(Cnn, usize, f64, &Device) -> Classifier = Classifier::new;
    let _: fn(&Classifier, &mut dyn Rng) -> Vec<f64> = Classifier::initial;
    let _: fn(&Classifier, &[f64], Option<&Round>, &mut dyn Rng) -> Round = Classifier::draw;
    let _: fn(&Classifier, &[f64], &mut Round, &Batch) -> (Vec<f64>, f64) = Classifier::gradient;
    let _: fn(&Classifier, &[f64], &Round, &Batch, &[f64]) -> Vec<f64> = Classifier::hessian_product;
    let _: fn(&Classifier, &[f64], &Round, &[f64]) -> Vec<f64> = Classifier::predict;
}

fn cnn() {
    implements!(Cnn: Debug + Clone + PartialEq + Send + Sync);
    fields!(Cnn {
        image: [usize; 3],
        filters: Vec<usize>,
        hidden: Vec<usize>,
        classes: usize,
        normalises: bool,
        ..
    });
    let _: fn([usize; 3], Vec<usize>, Vec<usize>, usize) -> Cnn = Cnn::new;
}

fn round() {
    implements!(Round: Debug + Clone + Default + Send + Sync);
}

fn multiplicative_layer<'a>() {
    implements!(MultiplicativeLayer<'a>: Clone + Copy);
    fields!(MultiplicativeLayer<'a> {
        means: Var<'a>,
        spread: Option<[Var<'a>; 2]>,
        auxiliary: [Var<'a>; 3],
    });
    let _: fn(&MultiplicativeLayer<'a>, Var<'a>, Var<'a>) -> Var<'a> = MultiplicativeLayer::elbo_terms;
}

fn device() {
    implements!(Device: Clone + Debug + Send + Sync);
    let _: fn() -> Device = Device::cpu;
    let _: fn() -> Device = Device::exact;
    let _: fn() -> Result<Device, String> = Device::cuda;
    let _: fn(&Device) -> bool = Device::is_cuda;
    let _: fn(&Device) -> Device = Device::another;
    let _: fn(&Device) -> Option<usize> = Device::free_memory;
    let _: fn(&Device, &[f64], [usize; 3]) -> Stored = Device::store;

    fn run<T: Send>(device: &Device, work: impl FnOnce(&Graph) -> T + Send) -> T {
        device.run::<T>(work)
    }
}

fn graph() {
    let _: for<'s> fn(&'s Graph, &[f64], [usize; 2]) -> Var<'s> = Graph::matrix;
    let _: for<'s> fn(&'s Graph, &[f64], [usize; 2]) -> Var<'s> = Graph::constant;
    let _: for<'s> fn(&'s Graph, &Stored) -> Var<'s> = Graph::stored;
    let _: for<'s> fn(&'s Graph, &[f64], Option<&[f64]>, &[[usize; 2]]) -> Vec<Var<'s>> = Graph::matrices;
    let _: fn(&Graph, Var<'_>, &[Var<'_>]) -> Vec<f64> = Graph::gradient;

    fn run<T: Send>(work: impl FnOnce(&Graph) -> T + Send) -> T {
        Graph::run::<T>(work)
    }
}

fn stored() {
    implements!(Stored: Send + Sync);
}

fn var<'a>() {
    implements!(Var<'a>: Clone + Copy);
    let _: fn(Var<'a>) -> [usize; 2] = Var::shape;
    let _: fn(Var<'a>) -> Var<'a> = Var::detach;
    let _: fn(Var<'a>) -> Vec<f64> = Var::values;
    let _: fn(Var<'a>) -> Var<'a> = Var::tangent;
    let _: fn(Var<'a>, Var<'a>) -> Var<'a> = Var::matmul;
    let _: fn(Var<'a>) -> Var<'a> = Var::exp;
    let _: fn(Var<'a>) -> Var<'a> = Var::ln;
    let _: fn(Var<'a>) -> Var<'a> = Var::square;
    let _: fn(Var<'a>) -> Var<'a> = Var::tanh;
    let _: fn(Var<'a>) -> Var<'a> = Var::relu;
    let _: fn(Var<'a>) -> Var<'a> = Var::log_sigmoid;
    let _: fn(Var<'a>) -> Var<'a> = Var::log_sum_exp_rows;
    let _: fn(Var<'a>) -> Var<'a> = Var::row_sums;
    let _: fn(Var<'a>) -> Var<'a> = Var::sum;
    let _: fn(Var<'a>, [usize; 2]) -> Var<'a> = Var::reshape;
    let _: fn(Var<'a>, [usize; 3]) -> Var<'a> = Var::restack;
    let _: fn(Var<'a>) -> Var<'a> = Var::log_softmax_rows;
    let _: fn(Var<'a>) -> Var<'a> = Var::transpose;
    let _: fn(Var<'a>, Range<usize>) -> Var<'a> = Var::columns;
    let _: fn(Var<'a>, Var<'a>) -> Var<'a> = Add::add;
    let _: fn(Var<'a>, Var<'a>) -> Var<'a> = Sub::sub;
    let _: fn(Var<'a>, Var<'a>) -> Var<'a> = Mul::mul;
    let _: fn(Var<'a>, f64) -> Var<'a> = Add::add;
    let _: fn(Var<'a>, f64) -> Var<'a> = Mul::mul;
}

fn niaf() {
    implements!(Niaf: Debug + Clone + Copy + PartialEq + Send + Sync);
    const _: usize = Niaf::HIDDEN;
    const _: usize = Niaf::FEATURES;
    const _: usize = Niaf::LAYERS;
    const _: usize = Niaf::SIGMOIDS;
    const _: usize = Niaf::FLOW_PARAMETERS;
    let _: fn(usize, usize) -> Niaf = Niaf::new;
    let _: fn(&Niaf) -> usize = Niaf::dimensions;
    let _: fn(&Niaf) -> usize = Niaf::context;
    let _: fn(&Niaf) -> [[usize; 2]; 6] = Niaf::shapes;
    let _: fn(&Niaf) -> Vec<f64> = Niaf::mask;
    let _: for<'a> fn(&Niaf, &'a Graph, &[Var<'a>], Var<'a>) -> (Var<'a>, Var<'a>) = Niaf::sample;
    let _: for<'a> fn(&Niaf, &'a Graph, &[Var<'a>], Var<'a>) -> Var<'a> = Niaf::transform;

    fn initial(flow: &Niaf, rng: &mut impl Rng) -> Vec<f64> {
        flow.initial(rng)
    }
}

fn dams() {
    implements!(Dams: Debug + Clone + Sampler + Send + Sync);
    fields!(Dams { rate: f64, elbo_weight: f64, .. });
    let _: fn([usize; 2], f64, Adapter, f64, &Device, &mut dyn Rng) -> Dams = Dams::new;
}

/// Is neither `Send` nor `Sync`.
struct OwnSampler(std::rc::Rc<()>);

impl Sampler for OwnSampler {
    fn step(&mut self, _: &dyn Target, _: &mut dyn Rng) -> StepInfo {
        unimplemented!()
    }
    fn samples(&self) -> &[f64] {
        unimplemented!()
    }
}

fn sampler() {
    let _: Option<&dyn Sampler> = None;
    let _: fn(&mut OwnSampler, &dyn Target, &mut dyn Rng) -> StepInfo = Sampler::step;
    let _: fn(&OwnSampler) -> &[f64] = Sampler::samples;
}

fn sghmc() {
    implements!(Sghmc: Debug + Clone + Sampler + Send + Sync);
    let _: fn(Vec<f64>, f64, f64) -> Sghmc = Sghmc::new;
}

fn sgld() {
    implements!(Sgld: Debug + Clone + Sampler + Send + Sync);
    let _: fn(Vec<f64>, f64) -> Sgld = Sgld::new;
}

fn step_info() {
    implements!(StepInfo: Debug + Clone + Copy + PartialEq + Send + Sync);
    fields!(StepInfo { score_size: f64, .. });
}

fn svgd() {
    implements!(Svgd: Debug + Clone + Sampler + Send + Sync);
    let _: fn(Vec<f64>, f64, f64) -> Svgd = Svgd::new;
}

/// Is neither `Send` nor `Sync`.
struct OwnTarget(std::rc::Rc<()>);

impl Target for OwnTarget {
    fn dimensions(&self) -> usize {
        unimplemented!()
    }
    fn scores(&self, _: &[f64], _: &mut dyn Rng) -> Vec<f64> {
        unimplemented!()
    }
}

fn target() {
    let _: Option<&dyn Target> = None;
    let _: fn(&OwnTarget) -> usize = Target::dimensions;
    let _: fn(&OwnTarget, &[f64], &mut dyn Rng) -> Vec<f64> = Target::scores;
}
