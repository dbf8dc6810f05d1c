//! A policy or an agent as an ONNX model.

mod messages;

use prost::Message;
use quickpaw_agents::{Port, Program};
use quickpaw_nn::{Binary, Operation, Unary};

use self::messages::{
    Attribute, Constant, Dimension, Graph, Model, Node, OperatorSet, Property, Shape, TensorType, Type,
    ValueInfo,
};
use crate::VERSION;

/// Those of ONNX 1.8, so that old runtimes read the file too.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
/// `TensorProto.DataType`
const FLOAT: i32 = 1;
const INT64: i32 = 7;
/// `AttributeProto.AttributeType`
const INT: i32 = 2;
const INTS: i32 = 7;

impl ValueInfo {
    /// A value of shape `[batch, width]`, or `[batch]`.
    fn of(port: Port) -> Self {
        let batch = Dimension { dim_value: None, dim_param: Some("batch".into()) };
        let width = matches!(port, Port::Row(..))
            .then(|| Dimension { dim_value: Some(port.width() as i64), dim_param: None });
        let shape = Shape { dim: [batch].into_iter().chain(width).collect() };
        let elem_type = if let Port::Index(_) = port { INT64 } else { FLOAT };
        Self { name: port.name().into(), r#type: Type { tensor_type: TensorType { elem_type, shape } } }
    }
}

impl Attribute {
    fn int(name: &str, value: i64) -> Option<Self> {
        Some(Self { name: name.into(), i: Some(value), ints: vec![], r#type: INT })
    }

    fn ints(name: &str, values: &[i64]) -> Option<Self> {
        Some(Self { name: name.into(), i: None, ints: values.into(), r#type: INTS })
    }
}

/// A trace is of one row. Here each of its stacks gains a first axis for the batch, and so has four. A constant has
/// only its own, and is repeated along the others.
impl Graph {
    /// Adds a node, and returns the name of its result.
    fn apply(&mut self, op_type: &str, input: &[&str], attribute: Option<Attribute>) -> String {
        let output = format!("node{}", self.node.len());
        let input = input.iter().map(|&name| name.into()).collect();
        self.node.push(Node {
            input,
            output: output.clone(),
            op_type: op_type.into(),
            attribute: Vec::from_iter(attribute),
        });
        output
    }

    fn constant(
        &mut self,
        dims: &[usize],
        data_type: i32,
        float_data: Vec<f32>,
        int64_data: Vec<i64>,
    ) -> String {
        let name = format!("constant{}", self.initializer.len());
        let dims = dims.iter().map(|&side| side as i64).collect();
        self.initializer.push(Constant { dims, data_type, float_data, int64_data, name: name.clone() });
        name
    }

    /// Applies an operator to `x` and a `number`.
    fn with_number(&mut self, op_type: &str, x: &str, number: f64) -> String {
        let number = self.constant(&[], FLOAT, vec![number as f32], vec![]);
        self.apply(op_type, &[x, &number], None)
    }

    /// Applies an operator to `x` and some `lists` of whole numbers.
    fn with_lists(
        &mut self,
        op_type: &str,
        x: &str,
        lists: &[&[usize]],
        attribute: Option<Attribute>,
    ) -> String {
        let add = |list: &&[usize]| {
            self.constant(&[list.len()], INT64, vec![], list.iter().map(|&own| own as i64).collect())
        };
        let names = Vec::from_iter(lists.iter().map(add));
        self.apply(
            op_type,
            &Vec::from_iter([x].into_iter().chain(names.iter().map(String::as_str))),
            attribute,
        )
    }

    fn unary(&mut self, operation: Unary, x: &str) -> String {
        match operation {
            Unary::Scale(factor) => self.with_number("Mul", x, factor),
            Unary::Shift(term) => self.with_number("Add", x, term),
            Unary::Exp => self.apply("Exp", &[x], None),
            Unary::Ln => self.apply("Log", &[x], None),
            Unary::Abs => self.apply("Abs", &[x], None),
            Unary::Relu => self.apply("Relu", &[x], None),
            Unary::Square => self.apply("Mul", &[x, x], None),
            Unary::Tanh => self.apply("Tanh", &[x], None),
            Unary::Detach => x.into(),
            Unary::Step => {
                let is_positive = self.with_number("Greater", x, 0.0);
                self.apply("Cast", &[&is_positive], Attribute::int("to", FLOAT.into()))
            }
            Unary::RowSums => self.with_lists("ReduceSum", x, &[&[3]], None),
            Unary::ColumnSums => self.with_lists("ReduceSum", x, &[&[2]], None),
            Unary::Cumsum => {
                let axis = self.constant(&[], INT64, vec![], vec![2]);
                self.apply("CumSum", &[x, &axis], None)
            }
            Unary::RowMaxima => self.apply("ReduceMax", &[x], Attribute::ints("axes", &[3])),
            // A side of 0 keeps the batch's.
            Unary::Reshape([count, rows, columns]) => {
                self.with_lists("Reshape", x, &[&[0, count, rows, columns]], None)
            }
            Unary::Transpose => self.apply("Transpose", &[x], Attribute::ints("perm", &[0, 1, 3, 2])),
            Unary::Columns { start, end } => self.with_lists("Slice", x, &[&[start], &[end], &[3]], None),
        }
    }

    /// The `constant` for each row of the batch that `any` other stack has.
    fn batched(&mut self, constant: &str, any: &str) -> String {
        let one = self.with_lists("Slice", any, &[&[0; 3], &[1; 3], &[1, 2, 3]], None);
        let zero = self.with_number("Mul", &one, 0.0);
        self.apply("Add", &[constant, &zero], None)
    }
}

/// The model that does what a `program` does, for a batch of its inputs.
pub(super) fn encode(Program { trace, inputs, outputs }: &Program, metadata: &[(&str, String)]) -> Vec<u8> {
    let [input, output] = [inputs, outputs].map(|ports| ports.iter().copied().map(ValueInfo::of).collect());
    let mut graph = Graph { name: "policy".into(), input, output, ..Graph::default() };
    let is_constant = |node: usize| matches!(trace.nodes[node].operation, Operation::Constant(_));
    let mut names = Vec::<String>::new();
    for node in &trace.nodes {
        let name = match node.operation {
            Operation::Input(index) => graph.unary(Unary::Reshape(node.shape), inputs[index].name()),
            Operation::Constant(ref values) => {
                graph.constant(&node.shape[usize::from(node.shape[0] == 1)..], FLOAT, values.clone(), vec![])
            }
            Operation::Unary(operation, x) => graph.unary(operation, &names[x]),
            Operation::Rows(x, ref chosen) => {
                graph.with_lists("Gather", &names[x], &[chosen], Attribute::int("axis", 2))
            }
            Operation::Binary(operation, a, b) => {
                let mut operands = [a, b].map(|x| names[x].clone());
                let op_type = match operation {
                    Binary::Add => "Add",
                    Binary::Sub => "Sub",
                    Binary::Mul => "Mul",
                    Binary::Div => "Div",
                    Binary::Matmul => "MatMul",
                    Binary::Concat => {
                        operands = [a, b].map(|x| {
                            if is_constant(x) {
                                graph.batched(&names[x], &names[0])
                            } else {
                                names[x].clone()
                            }
                        });
                        "Concat"
                    }
                };
                graph.apply(
                    op_type,
                    &[&operands[0], &operands[1]],
                    Attribute::int("axis", 3).filter(|_| op_type == "Concat"),
                )
            }
        };
        names.push(name);
    }
    for (&node, &port) in trace.outputs.iter().zip(outputs) {
        let shape = if let Port::Row(_, width) = port { vec![0, width] } else { vec![0] };
        let shaped = graph.with_lists("Reshape", &names[node], &[&shape], None);
        let kind = if let Port::Index(_) = port { INT64 } else { FLOAT };
        graph.apply("Cast", &[&shaped], Attribute::int("to", kind.into()));
        graph.node.last_mut().into_iter().for_each(|last| last.output = port.name().into());
    }
    let property = |(key, value): &(&str, String)| Property { key: (*key).into(), value: value.clone() };
    let model = Model {
        ir_version: IR_VERSION,
        producer_name: "quickpaw".into(),
        producer_version: VERSION.into(),
        graph,
        opset_import: OperatorSet { version: OPSET },
        metadata_props: metadata.iter().map(property).collect(),
    };
    model.encode_to_vec()
}
