//! Small vectors and symmetric matrices of lanes. Their size is 3 for points, and 3 or 6 for the
//! motions and forces of a [`Geometry`](super::geometry::Geometry).

use std::ops::{Add, Index, IndexMut, Mul, Sub};

use nalgebra::{Isometry3, Vector3};

use super::lanes::{Constant, Lanes};

/// A loop of up to six rounds, written out. A real loop would keep its vectors out of the registers.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:expr) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5)
    };
    ($index:ident, $count:expr, $body:expr, $($value:literal)*) => {{$(
        let $index: usize = $value;
        if $index < $count {
            $body;
        }
    )*}};
}
pub(crate) use unrolled;

/// A point or a direction of the model.
pub(crate) type Point = [Constant; 3];

pub(crate) fn point(vector: Vector3<f64>) -> Point {
    [vector.x, vector.y, vector.z].map(Constant::from)
}

/// The axes of a `pose`, with these `lengths`.
pub(crate) fn axes(pose: Isometry3<f64>, lengths: Vector3<f64>) -> [Point; 3] {
    [0, 1, 2].map(|axis| point(pose * Vector3::ith(axis, lengths[axis])))
}

#[derive(Clone, Copy)]
pub(crate) struct Vector<L, const N: usize = 3>(pub [L; N]);

impl<L: Lanes, const N: usize> Vector<L, N> {
    #[inline(always)]
    pub fn all(value: L) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn dot(self, other: Self) -> L {
        let mut sum = self[N - 1] * other[N - 1];
        unrolled!(back < N - 1 => sum = self[N - 2 - back].mul_add(other[N - 2 - back], sum));
        sum
    }

    /// `self + factor · other`.
    #[inline(always)]
    pub fn plus_scaled(mut self, factor: L, other: Self) -> Self {
        unrolled!(i < N => self[i] = factor.mul_add(other[i], self[i]));
        self
    }
}

impl<L: Lanes> Vector<L> {
    #[inline(always)]
    pub fn splat(zero: L, point: &Point) -> Self {
        Self([zero.splat(point[0]), zero.splat(point[1]), zero.splat(point[2])])
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        let mut product = self;
        unrolled!(i < 3 => {
            let [j, k] = [(i + 1) % 3, (i + 2) % 3];
            product[i] = self[j].mul_add(other[k], -(self[k] * other[j]));
        });
        product
    }

    /// `self + a × b`.
    #[inline(always)]
    pub fn plus_cross(mut self, a: Self, b: Self) -> Self {
        unrolled!(i < 3 => {
            let [j, k] = [(i + 1) % 3, (i + 2) % 3];
            self[i] = a[j].mul_add(b[k], (-a[k]).mul_add(b[j], self[i]));
        });
        self
    }

    /// The length, which is never quite 0.
    #[inline(always)]
    pub fn length(self) -> L {
        (self.dot(self) + self[0].splat(1e-30)).sqrt()
    }

    /// The direction, or 0 for a vector of no length.
    #[inline(always)]
    pub fn normalised(self) -> Self {
        self * (self[0].splat(1.0) / self.length())
    }

    /// The sum of `columns`, each times one of this vector's numbers.
    #[inline(always)]
    pub fn combine(self, columns: &[Self; 3]) -> Self {
        (columns[0] * self[0]).plus_scaled(self[1], columns[1]).plus_scaled(self[2], columns[2])
    }

    /// This vector's part along each of `columns`.
    #[inline(always)]
    pub fn along(self, columns: &[Self; 3]) -> Self {
        Self([self.dot(columns[0]), self.dot(columns[1]), self.dot(columns[2])])
    }
}

impl<L, const N: usize> Index<usize> for Vector<L, N> {
    type Output = L;
    #[inline(always)]
    fn index(&self, index: usize) -> &L {
        &self.0[index]
    }
}

impl<L, const N: usize> IndexMut<usize> for Vector<L, N> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut L {
        &mut self.0[index]
    }
}

impl<L: Lanes, const N: usize> Add for Vector<L, N> {
    type Output = Self;
    #[inline(always)]
    fn add(mut self, other: Self) -> Self {
        unrolled!(i < N => self[i] = self[i] + other[i]);
        self
    }
}

impl<L: Lanes, const N: usize> Sub for Vector<L, N> {
    type Output = Self;
    #[inline(always)]
    fn sub(mut self, other: Self) -> Self {
        unrolled!(i < N => self[i] = self[i] - other[i]);
        self
    }
}

impl<L: Lanes, const N: usize> Mul<L> for Vector<L, N> {
    type Output = Self;
    #[inline(always)]
    fn mul(mut self, factor: L) -> Self {
        unrolled!(i < N => self[i] = self[i] * factor);
        self
    }
}

/// A symmetric matrix, of which only the upper triangle is ever read.
#[derive(Clone, Copy)]
pub(crate) struct Symmetric<L, const N: usize = 3>(pub [[L; N]; N]);

impl<L: Lanes, const N: usize> Symmetric<L, N> {
    #[inline(always)]
    pub fn all(value: L) -> Self {
        Self([[value; N]; N])
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> Vector<L, N> {
        let mut row = Vector::all(self.0[0][0]);
        unrolled!(j < N => row[j] = self.0[i.min(j)][i.max(j)]);
        row
    }

    #[inline(always)]
    pub fn times(&self, vector: Vector<L, N>) -> Vector<L, N> {
        let mut product = vector;
        unrolled!(i < N => product[i] = self.row(i).dot(vector));
        product
    }

    /// Takes the upper triangle of `other`, which is less to write than all of it.
    #[inline(always)]
    pub fn assign(&mut self, other: &Self) {
        unrolled!(j < N => unrolled!(i < j + 1 => self.0[i][j] = other.0[i][j]));
    }

    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        unrolled!(j < N => unrolled!(i < j + 1 => self.0[i][j] = self.0[i][j] + other.0[i][j]));
    }

    /// Adds `a bᵀ`, for parallel `a` and `b`.
    #[inline(always)]
    pub fn add_outer(&mut self, a: Vector<L, N>, b: Vector<L, N>) {
        unrolled!(j < N => unrolled!(i < j + 1 => self.0[i][j] = a[i].mul_add(b[j], self.0[i][j])));
    }
}
