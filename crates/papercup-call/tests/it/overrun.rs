//! The Realtime engine when nobody reads the call's events. It has a socket, so the clock runs.

use std::{sync::Arc, time::Duration};

use papercup_agent::Engine;
use papercup_audio::{Capture, Hangup, Line, Playback};
use papercup_backend::Capability;
use papercup_call::{Call, CallEvent, RealtimeOptions};
use papercup_realtime::Endpoint;
use papercup_testkit::realtime::RealtimeServer;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::yield_now,
    time::{sleep, timeout},
};

use crate::stage::{Ears, FRAME, RATE, Voice, pick_up};

/// More events than a call keeps waiting.
const FLOOD: usize = 5000;
const PATIENCE: Duration = Duration::from_secs(120);

/// Carries one connection to `server`, and so can tell when it is over.
async fn relay(listener: TcpListener, server: &RealtimeServer) {
    let (mut near, _) = listener.accept().await.unwrap();
    let mut far = TcpStream::connect(server.url().trim_start_matches("http://")).await.unwrap();
    // A reset is an end too.
    copy_bidirectional(&mut near, &mut far).await.ok();
}

async fn flood(server: &RealtimeServer) {
    server.wait_until(|server| !server.sent("session.updated").is_empty()).await;
    for _ in 0..FLOOD {
        server.send_error("hiccup", "nothing serious");
        yield_now().await;
    }
}

#[tokio::test]
async fn realtime_hangs_up_when_its_events_go_unread_and_the_call_goes_on_locally() {
    let server = RealtimeServer::start().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let endpoint = Endpoint::new(RealtimeServer::KEY.into()).with_base_url(&address).unwrap();
    let state = tempfile::tempdir().unwrap();
    let agent = pick_up(state.path(), Capability::TOOLLESS, Some(Engine::Realtime)).await;
    let call = Call::new(agent, Arc::new(Ears), Arc::new(Voice::default()))
        .with_realtime(RealtimeOptions::new(endpoint));

    let (capture, mut microphone) = Capture::new(RATE, RATE);
    let (playback, _loudspeaker) = Playback::new(RATE);
    tokio::spawn(async move {
        let silence = vec![0.0; RATE.samples_in(FRAME)];
        loop {
            microphone.push(&silence);
            sleep(FRAME).await;
        }
    });

    let (events, mut received) = mpsc::channel(1);
    let mut last_notice = String::new();
    let until_local = async {
        tokio::join!(relay(listener, &server), flood(&server));
        loop {
            match received.recv().await.unwrap() {
                CallEvent::Notice(notice) => last_notice = notice,
                CallEvent::Engine(Engine::Local) => break,
                _ => {}
            }
        }
    };
    let line = Line { capture, playback, hangup: Hangup::default() };
    timeout(PATIENCE, call.run(line, events, until_local)).await.unwrap().unwrap();
    assert_eq!(last_notice, "going on with the local engine: the call's events were not read");
}
