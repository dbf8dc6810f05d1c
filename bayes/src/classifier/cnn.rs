//! A convolutional network. dfdx's convolutions need nightly Rust, so it gathers patches and multiplies.

use rand::Rng;

use crate::random::normals;
use quickpaw_nn::{Graph, Var};

/// The shape of a network of 3 × 3 convolutions with stride 2 and ReLU, then dense layers.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Cnn {
    /// Height, width and channels. An image has its channels side by side.
    pub image: [usize; 3],
    /// The number of filters in each convolution.
    pub filters: Vec<usize>,
    /// The width of each dense layer before the last.
    pub hidden: Vec<usize>,
    /// The number of outputs.
    pub classes: usize,
    /// Whether each convolution has batch normalisation, which uses the batch at hand in tests too.
    pub normalises: bool,
}

impl Cnn {
    /// A network without batch normalisation.
    pub fn new(image: [usize; 3], filters: Vec<usize>, hidden: Vec<usize>, classes: usize) -> Self {
        Self { image, filters, hidden, classes, normalises: false }
    }

    /// The weights and then the biases of each layer.
    pub(super) fn shapes(&self) -> Vec<[usize; 2]> {
        let [mut height, mut width, mut channels] = self.image;
        let mut layers = Vec::new();
        for &filters in &self.filters {
            layers.push([9 * channels, filters]);
            (height, width, channels) = (height.div_ceil(2), width.div_ceil(2), filters);
        }
        let widths = [&[height * width * channels], &self.hidden[..], &[self.classes]].concat();
        layers.extend(widths.windows(2).map(|pair| [pair[0], pair[1]]));
        layers.into_iter().flat_map(|shape| [shape, [1, shape[1]]]).collect()
    }

    /// He's weights, but small ones in the last layer.
    pub(super) fn initial(&self, rng: &mut dyn Rng) -> Vec<f64> {
        let shapes = self.shapes();
        let mut parameters = Vec::new();
        for (index, &[inputs, outputs]) in shapes.iter().enumerate().step_by(2) {
            let gain = if index + 2 == shapes.len() { 0.1 } else { 2.0 };
            parameters
                .extend(normals(rng, inputs * outputs).iter().map(|x| x * (gain / inputs as f64).sqrt()));
            parameters.resize(parameters.len() + outputs, 0.0);
        }
        parameters
    }

    /// What the last layer reads, a row for each of `images`. Given a layer's number, `weigh` multiplies
    /// by its weights the rows of its inputs, which for a convolution are each image's patches.
    pub(super) fn features<'a>(
        &self,
        graph: &'a Graph,
        parameters: &[Var<'a>],
        images: &[f64],
        weigh: impl Fn(usize, Var<'a>) -> Var<'a>,
    ) -> Var<'a> {
        let [mut height, mut width, channels] = self.image;
        let count = images.len() / (height * width * channels);
        let mut layers = parameters.iter().skip(1).step_by(2).copied().enumerate();
        let mut x = graph.constant(images, [count * height * width, channels]);
        for (layer, biases) in layers.by_ref().take(self.filters.len()) {
            let chosen = im2col_rows(count, height, width);
            let product = weigh(layer, x.rows(&chosen).reshape([chosen.len() / 9, 9 * x.shape()[1]]));
            x = if self.normalises { batch_norm(product, biases) } else { product + biases }.relu();
            (height, width) = (height.div_ceil(2), width.div_ceil(2));
        }
        x = x.reshape([count, height * width * x.shape()[1]]);
        layers.take(self.hidden.len()).fold(x, |x, (layer, biases)| (weigh(layer, x) + biases).relu())
    }
}

/// The nine pixels under each position of the kernel. Beyond the border, the border repeats.
fn im2col_rows(count: usize, height: usize, width: usize) -> Vec<usize> {
    let around = |centre: usize, size: usize| [centre.saturating_sub(1), centre, (centre + 1).min(size - 1)];
    let mut first: Vec<usize> = Vec::new();
    for row in (0..height).step_by(2) {
        for column in (0..width).step_by(2) {
            first.extend(
                around(row, height).map(|y| around(column, width).map(|x| y * width + x)).as_flattened(),
            );
        }
    }
    let mut chosen = Vec::with_capacity(count * first.len());
    (0..count).for_each(|image| chosen.extend(first.iter().map(|at| image * height * width + at)));
    chosen
}

/// Gives each column the deviation 1 and the mean `bias`.
fn batch_norm<'a>(x: Var<'a>, bias: Var<'a>) -> Var<'a> {
    let [mean, square] = [x, x.square()].map(|values| values.column_sums() * (1.0 / x.shape()[0] as f64));
    let scale = (((square - mean.square()).relu() + 1e-5).ln() * -0.5).exp();
    x * scale + (bias - mean * scale)
}

#[cfg(test)]
mod tests {
    use quickpaw_nn::Device;

    use super::*;

    #[test]
    fn a_convolution_sums_its_patch() {
        let image: Vec<_> = (1..=9).map(f64::from).collect();
        let features = Device::exact().run(|graph| {
            let kernel = [
                graph.matrix(&[0.0, 1.0, 0.0, 0.0, 10.0, 100.0, 0.0, 0.0, 0.0], [9, 1]),
                graph.matrix(&[0.5], [1, 1]),
            ];
            Cnn::new([3, 3, 1], vec![1], vec![], 2)
                .features(graph, &kernel, &image, |_, x| x.matmul(kernel[0]))
                .values()
        });
        assert_eq!(features, [211.5, 333.5, 874.5, 996.5]);
    }
}
