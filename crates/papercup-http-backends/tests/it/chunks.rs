//! A turn comes out the same wherever the model cuts its deltas, and the network their bytes.

use std::io;

use fastrand::Rng;
use papercup_testkit::model::{ModelServer, Reply};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::rig::{Api, Rig, on_every_api, start};

const PARTS: [&str; 10] =
    ["word", " ", "\n\n", "\r\n", "data: [DONE]", "é", "한글", "😀", "\"\\", "\u{2028}"];

on_every_api!(any_cuts_give_the_same_turn);

async fn any_cuts_give_the_same_turn(api: Api) {
    for seed in 0..8 {
        let mut random = Rng::with_seed(seed);
        let [thought, before, word, after] = [(); 4].map(|()| {
            let parts = (0..random.usize(1..12)).map(|_| PARTS[random.usize(..PARTS.len())]);
            format!("<{}>", parts.collect::<String>())
        });
        let server = ModelServer::start().await;
        let config = api.config(&bad_network(server.url(), random.fork()).await);
        let mut rig = Rig { api, server, backend: start(api, &config, |_| {}, None).await };
        let first = deltas(&before, &mut random).thinking(thought);
        let first = first.and_tool("upper", json!({"word": word}));
        rig.server.when("Begin", first.then(deltas(&after, &mut random)));

        let heard = rig.chat("Begin.").await;
        assert_eq!(heard.text, format!("{before}\n\n{after}"), "seed {seed}");
        assert_eq!(heard.results[0].output, word.to_uppercase(), "seed {seed}");
        let output: Vec<_> = heard.usage.iter().map(|usage| usage.output_tokens).collect();
        assert_eq!((output, heard.notices), (vec![5, 5], Vec::new()), "seed {seed}");
        // The server refuses reasoning that does not come back as it was sent.
        assert!(rig.chat("Go on.").await.notices.is_empty(), "seed {seed}");
        assert_eq!(rig.server.last_request().assistant_texts(), [before, after], "seed {seed}");
    }
}

fn deltas(text: &str, random: &mut Rng) -> Reply {
    Reply::deltas(text.split_inclusive(|_| random.u8(..4) == 0))
}

/// Starts a proxy for the server at `url`, and gives its own.
async fn bad_network(url: &str, mut random: Rng) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let own_url = format!("http://{}", listener.local_addr().unwrap());
    let address = url.trim_start_matches("http://").to_owned();
    let seed = random.u64(..);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = TcpStream::connect(&address).await.unwrap();
            tokio::spawn(relay(client, server, Rng::with_seed(seed)));
        }
    });
    own_url
}

/// Passes on one response a few bytes at a time, with any of the line endings that events may have.
async fn relay(mut client: TcpStream, mut server: TcpStream, mut random: Rng) -> io::Result<()> {
    client.set_nodelay(true)?;
    let ((request, mut client), (mut answer, mut server)) = (client.split(), server.split());
    let (mut request, mut line, mut response) =
        (BufReader::new(request), String::new(), String::new());
    request.read_line(&mut line).await?;
    // In this version a stream has no framing, and ends with its connection.
    server.write_all(line.replace("HTTP/1.1", "HTTP/1.0").as_bytes()).await?;
    tokio::select! {
        read = answer.read_to_string(&mut response) => read.map(drop)?,
        _ = tokio::io::copy(&mut request, &mut server) => return Ok(()),
    }
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    client.write_all(format!("{head}\r\n\r\n").as_bytes()).await?;
    let body = body.replace('\n', ["\n", "\r\n", "\r"][random.usize(..3)]);
    let most = [3, 20, 400][random.usize(..3)];
    for piece in body.as_bytes().split_inclusive(|_| random.usize(..most) == 0) {
        client.write_all(piece).await?;
        // The backend runs on this thread, and so reads this piece alone.
        tokio::task::yield_now().await;
    }
    Ok(())
}
