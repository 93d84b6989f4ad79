//! A model server that gives one reply to everything. The testkit's parses and checks each request,
//! which for 2,000 turns would take far longer than what is being measured.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;

use crate::app::App;

#[derive(Clone, Default)]
pub(crate) struct Parrot(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    response: Arc<str>,
    request_bytes: u64,
}

impl Parrot {
    /// Starts one, and makes it the app's `openai-compat` server.
    pub(crate) fn serve(app: &mut App) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        app.sandbox.set("OPENAI_COMPAT_BASE_URL", url).set("AGENT_BACKEND", "openai-compat");
        app.sandbox.set("AGENT_MODEL", "parrot");
        let parrot = Self::default();
        let server = parrot.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.answer(&socket));
            }
        });
        parrot
    }

    /// Sets the reply, which is sent in deltas of `delta_bytes`.
    pub(crate) fn say(&self, ascii: &str, delta_bytes: usize) {
        let event = |delta| {
            let content = json!(str::from_utf8(delta).unwrap());
            format!("data: {{\"choices\":[{{\"delta\":{{\"content\":{content}}}}}]}}\n\n")
        };
        let events: String = ascii.as_bytes().chunks(delta_bytes).map(event).collect();
        let body = events + "data: [DONE]\n\n";
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream";
        let response = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        self.0.lock().unwrap().response = response.into();
    }

    /// The size of the latest request's body.
    pub(crate) fn request_bytes(&self) -> u64 {
        self.0.lock().unwrap().request_bytes
    }

    fn answer(&self, mut socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let (mut requests, mut line, mut length) = (BufReader::new(socket), String::new(), 0);
        while requests.read_line(&mut line)? > 0 {
            if let Some(value) = line.strip_prefix("content-length:") {
                length = value.trim().parse().unwrap();
            } else if line == "\r\n" && length == 0 {
                socket.write_all(b"HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n")?;
            } else if line == "\r\n" {
                io::copy(&mut (&mut requests).take(length), &mut io::sink())?;
                let response = {
                    let mut state = self.0.lock().unwrap();
                    state.request_bytes = std::mem::take(&mut length);
                    state.response.clone()
                };
                socket.write_all(response.as_bytes())?;
            }
            line.clear();
        }
        Ok(())
    }
}
