//! A stand-in for the model hub, and a Whisper checkpoint small enough to make on the spot.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Default)]
pub(crate) struct State {
    /// By path.
    pub(crate) files: HashMap<String, Vec<u8>>,
    pub(crate) requests: usize,
    /// What happens halfway through a file of weights.
    pub(crate) fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    Disconnect,
    Stall,
}

pub(crate) struct Hub {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

impl Hub {
    /// Serves the miniature checkpoint as `openai/whisper-tiny`.
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let files = checkpoint()
            .map(|(name, bytes)| (format!("/openai/whisper-tiny/resolve/main/{name}"), bytes));
        let state = Arc::new(Mutex::new(State { files: files.into(), ..State::default() }));
        let shared = Arc::clone(&state);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, Arc::clone(&shared)));
            }
        });
        Self { url, state }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic")
    }
}

async fn answer(mut stream: TcpStream, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let path = request.split(' ').nth(1).unwrap_or_default();
    let (file, fault) = {
        let mut state = state.lock().expect("no panic");
        state.requests += 1;
        let fault =
            state.fault.filter(|_| path.ends_with(".safetensors") || path.ends_with(".onnx"));
        (state.files.get(path).cloned(), fault)
    };
    let status = if file.is_some() { "200 OK" } else { "404 Not Found" };
    let body = file.unwrap_or_default();
    let head =
        format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
    stream.write_all(head.as_bytes()).await?;
    let sent = if fault.is_some() { body.len() / 2 } else { body.len() };
    stream.write_all(&body[..sent]).await?;
    if fault == Some(Fault::Stall) {
        std::future::pending::<()>().await;
    }
    Ok(())
}

/// One head, no layers and constant half-precision weights.
pub(crate) fn checkpoint() -> [(&'static str, Vec<u8>); 3] {
    let config = json!({
        "d_model": 64, "num_mel_bins": 80, "encoder_layers": 0, "decoder_layers": 0,
        "vocab_size": 9, "encoder_attention_heads": 1,
    });
    let markers = [
        "endoftext",
        "startoftranscript",
        "en",
        "translate",
        "transcribe",
        "startofprev",
        "nospeech",
        "notimestamps",
    ];
    let markers =
        (1..).zip(markers).map(|(id, name)| json!({"id": id, "content": format!("<|{name}|>")}));
    let tokenizer =
        json!({"added_tokens": markers.collect::<Vec<_>>(), "model": {"vocab": {"a": 0}}});
    let shapes: [(&str, &[usize]); 11] = [
        ("encoder.conv1.weight", &[64, 80, 3]),
        ("encoder.conv1.bias", &[64]),
        ("encoder.conv2.weight", &[64, 64, 3]),
        ("encoder.conv2.bias", &[64]),
        ("encoder.embed_positions.weight", &[1500, 64]),
        ("encoder.layer_norm.weight", &[64]),
        ("encoder.layer_norm.bias", &[64]),
        ("decoder.embed_tokens.weight", &[9, 64]),
        ("decoder.embed_positions.weight", &[448, 64]),
        ("decoder.layer_norm.weight", &[64]),
        ("decoder.layer_norm.bias", &[64]),
    ];
    let data = vec![0x30; 1500 * 64 * 2];
    let tensors = shapes.map(|(name, shape)| {
        let data = &data[..2 * shape.iter().product::<usize>()];
        let view = TensorView::new(Dtype::F16, shape.to_vec(), data);
        (format!("model.{name}"), view.expect("a tensor"))
    });
    [
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", safetensors::serialize(tensors, None).expect("a file")),
    ]
}
