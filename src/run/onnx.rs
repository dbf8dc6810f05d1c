//! A policy as an ONNX model. The messages are those of `onnx.proto`, with the fields that it needs.

use prost::Message;
use quickpaw_agents::{Activation, Policy, Tensor};

use crate::{Error, VERSION};

/// Those of ONNX 1.8, so that old runtimes read the file too.
const IR_VERSION: i64 = 7;
const OPSET: i64 = 13;
/// `TensorProto.DataType`
const FLOAT: i32 = 1;
const INT64: i32 = 7;
/// `AttributeProto.AttributeType`
const INT: i32 = 2;
const INTS: i32 = 7;

#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(string, tag = "2")]
    producer_name: String,
    #[prost(string, tag = "3")]
    producer_version: String,
    #[prost(message, required, tag = "7")]
    graph: Graph,
    #[prost(message, required, tag = "8")]
    opset_import: OperatorSet,
    #[prost(message, repeated, tag = "14")]
    metadata_props: Vec<Property>,
}

#[derive(Message)]
struct OperatorSet {
    #[prost(int64, tag = "2")]
    version: i64,
}

#[derive(Message)]
struct Property {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    node: Vec<Node>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, repeated, tag = "5")]
    initializer: Vec<Constant>,
    #[prost(message, required, tag = "11")]
    input: ValueInfo,
    #[prost(message, required, tag = "12")]
    output: ValueInfo,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    input: Vec<String>,
    #[prost(string, tag = "2")]
    output: String,
    #[prost(string, tag = "4")]
    op_type: String,
    #[prost(message, repeated, tag = "5")]
    attribute: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    i: Option<i64>,
    #[prost(int64, repeated, tag = "8")]
    ints: Vec<i64>,
    #[prost(int32, tag = "20")]
    r#type: i32,
}

/// `TensorProto`
#[derive(Message)]
struct Constant {
    #[prost(int64, repeated, tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    float_data: Vec<f32>,
    #[prost(int64, repeated, tag = "7")]
    int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    name: String,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    r#type: Type,
}

#[derive(Message)]
struct Type {
    #[prost(message, required, tag = "1")]
    tensor_type: TensorType,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, required, tag = "2")]
    shape: Shape,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    dim_value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    dim_param: Option<String>,
}

impl ValueInfo {
    /// A value of shape `[batch, width]`, or `[batch]`.
    fn batched(name: &str, elem_type: i32, width: Option<usize>) -> Self {
        let batch = Dimension { dim_value: None, dim_param: Some("batch".into()) };
        let width = width.map(|width| Dimension { dim_value: Some(width as i64), dim_param: None });
        let shape = Shape { dim: [batch].into_iter().chain(width).collect() };
        Self { name: name.into(), r#type: Type { tensor_type: TensorType { elem_type, shape } } }
    }
}

impl Graph {
    /// Applies the nonlinearity that comes before `layer`.
    fn activate(&mut self, activation: Activation, layer: &str) -> Result<(), Error> {
        let name = |part: &str| format!("{layer}.{part}");
        match activation {
            Activation::Relu => _ = self.then("Relu", &[], &name("input")),
            Activation::Tanh => _ = self.then("Tanh", &[], &name("input")),
            Activation::RmsSilu => {
                let sums = self.node[self.node.len() - 1].output.clone();
                self.then("Mul", &[], &name("squares")).input.push(sums.clone());
                self.then("ReduceMean", &[], &name("mean")).attribute =
                    vec![Attribute { name: "axes".into(), i: None, ints: vec![1], r#type: INTS }];
                let epsilon = Tensor { shape: [1, 1], values: vec![Activation::EPSILON] };
                self.then("Add", &[(&name("epsilon"), &epsilon)], &name("square"));
                self.then("Sqrt", &[], &name("rms"));
                self.then("Div", &[], &name("normed")).input.insert(0, sums);
                self.then("Sigmoid", &[], &name("gate"));
                self.then("Mul", &[], &name("input")).input.push(name("normed"));
            }
            other => return Err(Error::Input(format!("{other:?} cannot be written as ONNX"))),
        }
        Ok(())
    }

    /// Applies an operator to the last result and to some of the policy's tensors.
    fn then(&mut self, op_type: &str, constants: &[(&str, &Tensor)], output: &str) -> &mut Node {
        let last = self.node.last().map_or(&self.input.name, |node| &node.output);
        let input =
            [&**last].into_iter().chain(constants.iter().map(|(name, _)| *name)).map(String::from).collect();
        self.initializer.extend(constants.iter().map(|(name, tensor)| Constant {
            dims: tensor.shape.map(|side| side as i64).into(),
            data_type: FLOAT,
            float_data: tensor.values.clone(),
            int64_data: vec![],
            name: (*name).into(),
        }));
        self.node.push_mut(Node { input, output: output.into(), op_type: op_type.into(), attribute: vec![] })
    }
}

/// The model that does what [`Policy::act`] does, for a batch of observations.
pub(super) fn encode(policy: &Policy, metadata: &[(&str, String)]) -> Result<Vec<u8>, Error> {
    let tensors = policy.tensors();
    let constant = |name| (name, &tensors[name]);
    let input = ValueInfo::batched("observation", FLOAT, Some(tensors["layer0.weight"].shape[0]));
    let mut graph = Graph { name: "policy".into(), input, ..Graph::default() };
    let layers = (0..).map(|layer| format!("layer{layer}"));
    for layer in layers.take_while(|layer| tensors.contains_key(&format!("{layer}.weight"))) {
        if !graph.node.is_empty() {
            graph.activate(policy.activation(), &layer)?;
        }
        let names = ["weight", "bias"].map(|part| format!("{layer}.{part}"));
        graph.then("Gemm", &names.each_ref().map(|name| (&**name, &tensors[name])), &layer);
    }
    if tensors.contains_key("action_scale") {
        graph.then("Tanh", &[], "squashed");
        graph.then("Mul", &[constant("action_scale")], "scaled");
        graph.then("Add", &[constant("action_offset")], "moved");
    }
    if let Some(row) = tensors.get("log_std").or(tensors.get("action_scale")) {
        // `Clip` takes only one pair of bounds for all columns.
        graph.then("Max", &[constant("action_low")], "raised");
        graph.then("Min", &[constant("action_high")], "action");
        graph.output = ValueInfo::batched("action", FLOAT, Some(row.shape[1]));
    } else {
        graph.then("ArgMax", &[], "index").attribute = [("axis", 1), ("keepdims", 0)]
            .map(|(name, i)| Attribute { name: name.into(), i: Some(i), ints: vec![], r#type: INT })
            .into();
        let int64_data = vec![tensors["action_low"].values[0] as i64];
        graph.initializer.push(Constant {
            data_type: INT64,
            int64_data,
            name: "action_low".into(),
            ..Constant::default()
        });
        graph.then("Add", &[], "action").input.push("action_low".into());
        graph.output = ValueInfo::batched("action", INT64, None);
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
    Ok(model.encode_to_vec())
}
