//! Loads an ONNX file with changes to its graph.

use std::error::Error;
use std::fs::File;
use std::path::Path;

use rten::{Model, ModelOptions, NodeId, Value, ValueOrView};
use rten_onnx::onnx::{
    AttributeProto, AttributeType, DataLocation, GraphProto, ModelProto, StringStringEntryProto,
    TensorProto,
};

use crate::SpeechError;

/// Bytes. Smaller tensors are shapes and the like, which stay in the graph.
const LARGE: usize = 4096;

pub(super) type Problem = Box<dyn Error + Send + Sync>;

/// The model after `edit`, and with its noise seeded, so that the same text sounds the same.
pub(super) fn load<T>(
    path: &Path,
    edit: impl FnOnce(&mut GraphProto) -> Result<T, Problem>,
) -> Result<(Model, T), Problem> {
    let mut file = ModelProto::parse_file(File::open(path)?)
        .map_err(|problem| format!("it is damaged or no ONNX file ({problem})"))?;
    let graph = file.graph.as_mut().ok_or("it holds no model")?;
    let edited = edit(graph)?;
    seed(graph);
    let mut options = ModelOptions::with_all_ops();
    for (index, tensor) in graph.initializer.iter_mut().enumerate() {
        hand_over(tensor, &format!("{index}.data"), &mut options);
    }
    Ok((options.load(file.write_buf()?)?, edited))
}

pub(super) fn run(
    model: &Model,
    inputs: Vec<(NodeId, ValueOrView<'_>)>,
    output: NodeId,
) -> crate::Result<Value> {
    let [value] = model.run_n(inputs, [output], None).map_err(SpeechError::engine)?;
    Ok(value)
}

pub(super) fn samples(output: Value) -> crate::Result<Vec<f32>> {
    let samples = output.into_tensor::<f32>().map(|tensor| tensor.into_data());
    samples
        .filter(|samples| samples.iter().all(|sample| sample.is_finite()))
        .ok_or_else(|| SpeechError::engine("the voice made no valid sound"))
}

fn seed(graph: &mut GraphProto) {
    let is_random = |kind: &str| kind.starts_with("Random");
    let nodes = graph.node.iter_mut().filter(|node| node.op_type.as_deref().is_some_and(is_random));
    for (seed, node) in (1_u16..).zip(nodes) {
        node.attribute.push(AttributeProto {
            name: Some("seed".into()),
            f: Some(seed.into()),
            r#type: Some(AttributeType::FLOAT),
            ..AttributeProto::default()
        });
    }
}

/// Moves the weights out of the graph, so that encoding it again does not copy them.
fn hand_over(tensor: &mut TensorProto, name: &str, options: &mut ModelOptions) {
    let Some(data) = tensor.raw_data.take_if(|data| data.get_mut().len() >= LARGE) else { return };
    let data = data.into_inner();
    let entry = |(key, value): (&str, &str)| StringStringEntryProto {
        key: Some(key.into()),
        value: Some(value.into()),
    };
    tensor.data_location = Some(DataLocation::EXTERNAL);
    tensor.external_data =
        [("location", name), ("offset", "0"), ("length", &data.len().to_string())]
            .map(entry)
            .into();
    options.external_data(name, data);
}
