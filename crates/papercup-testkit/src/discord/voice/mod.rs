//! The voice server: a TLS WebSocket (versions 4 and 8), RTP over UDP, and DAVE.

mod group;
mod media;
mod signalling;
mod speech;

use std::{io::Write, net::Ipv4Addr, path::Path, sync::Arc};

pub use media::{BotAudio, VoiceFrame};
use rustls::{ServerConfig, crypto::ring, pki_types::PrivatePkcs8KeyDer};
use signalling::Call;
pub use speech::Network;
use tempfile::NamedTempFile;
use tokio::{net::UdpSocket, task::JoinSet};
use tokio_rustls::TlsAcceptor;

use super::{
    Discord, socket,
    world::{Shared, World},
};
use crate::loopback;

const RATE: u32 = 48_000;
/// The samples in 20 ms.
const FRAME: usize = 960;
const SILENCE: [u8; 3] = [0xF8, 0xFF, 0xFE];

#[derive(Default)]
pub(super) struct Voice {
    udp: Option<Arc<UdpSocket>>,
    spare_endpoint: Option<String>,
    last_ssrc: u32,
    upgrades_next_call: bool,
    call: Option<Call>,
    heard: Vec<VoiceFrame>,
}

/// Starts two endpoints with one new certificate, and returns its file.
pub(super) async fn start(shared: &Arc<Shared>, tasks: &mut JoinSet<()>) -> NamedTempFile {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).expect("a certificate");
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[allow(deprecated, reason = "ring lacks post-quantum keys, but builds without cmake")]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|c| {
            c.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key.into())
        });
    let tls = TlsAcceptor::from(Arc::new(config.expect("a TLS configuration")));
    let mut endpoints = Vec::new();
    for _ in 0..2 {
        let (listener, endpoint) = loopback::listen().await;
        endpoints.push(endpoint.clone());
        let (shared, tls) = (shared.clone(), tls.clone());
        tasks.spawn(socket::accept(listener, move |stream| {
            signalling::serve(shared.clone(), tls.clone(), endpoint.clone(), stream)
        }));
    }
    let udp = Arc::new(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a loopback port"));
    tasks.spawn(media::receive(shared.clone(), udp.clone()));
    shared.change(|world| {
        (world.presence.endpoint, world.voice.spare_endpoint) = (endpoints.pop(), endpoints.pop());
        world.voice.udp = Some(udp);
    });
    let mut file = NamedTempFile::new().expect("a temporary file");
    file.write_all(identity.cert.pem().as_bytes()).expect("a writable temporary file");
    file
}

impl Discord {
    /// The voice server's certificate as PEM, for `SSL_CERT_FILE` or `NODE_EXTRA_CA_CERTS`.
    pub fn certificate(&self) -> &Path {
        self.certificate.path()
    }

    /// Waits until the bot shares keys with all the others in its voice channel, at least one.
    pub async fn voice_ready(&self) {
        self.shared
            .wait("the bot to have its voice keys", |w| w.is_voice_ready().then_some(()))
            .await;
    }

    /// What a listener has heard from the bot since the last call of this.
    pub fn take_bot_audio(&self) -> BotAudio {
        BotAudio { frames: self.shared.change(|world| std::mem::take(&mut world.voice.heard)) }
    }

    /// Waits until the frames that have not been taken satisfy `wanted`.
    pub async fn bot_audio(&self, wanted: impl Fn(&[VoiceFrame]) -> bool) {
        self.shared.wait("the bot's audio", |world| wanted(&world.voice.heard).then_some(())).await;
    }

    /// Waits until the bot has made a sound and then none for `pause`, and takes its audio.
    pub async fn bot_speech(&self, pause: std::time::Duration) -> BotAudio {
        loop {
            self.bot_audio(|frames| frames.iter().any(VoiceFrame::is_loud)).await;
            let last =
                self.shared.read(|w| w.voice.heard.iter().rfind(|f| f.is_loud()).map(|f| f.at));
            match last.and_then(|last| pause.checked_sub(last.elapsed())) {
                Some(left) => tokio::time::sleep(left).await,
                None => return self.take_bot_audio(),
            }
        }
    }

    /// Cuts the voice WebSocket without a close frame. The session can be resumed.
    pub fn drop_voice_socket(&self) {
        self.with_call(|call| call.link.take().inspect(|link| link.cut()));
    }

    /// Closes the voice WebSocket. Only after 4015, or a code below 4000, can it be resumed.
    pub fn close_voice_socket(&self, code: u16) {
        if code == 4015 || code < 4000 {
            self.with_call(|call| call.link.take().inspect(|link| link.close(code)));
        } else {
            self.shared.change(|world| {
                world.presence.token = None;
                world.end_call(code);
            });
        }
    }

    /// Moves the call to another endpoint, with a new token.
    pub fn change_voice_server(&self) {
        self.shared.change(|world| {
            world.revoke_voice_token();
            std::mem::swap(&mut world.presence.endpoint, &mut world.voice.spare_endpoint);
            world.assign_voice_server();
        });
    }

    /// Starts the bot's next connection without DAVE, and upgrades it at once.
    pub fn upgrade_next_voice_connection(&self) {
        self.shared.change(|world| world.voice.upgrades_next_call = true);
    }

    /// Drops all UDP packets, both ways, until the bot makes a new connection.
    pub fn stop_udp(&self) {
        self.with_call(|call| call.peer = None);
    }

    /// Sends the bot a packet that claims more padding than it has bytes.
    pub async fn send_bad_padding(&self) {
        let packet =
            self.with_call(|call| call.seal(&media::Header::default(), &[1, 2, 250], true));
        media::send(&self.shared, &packet).await;
    }

    fn with_call<T>(&self, act: impl FnOnce(&mut Call) -> T) -> T {
        self.shared
            .change(|world: &mut World| act(world.voice.call.as_mut().expect("a bot in a call")))
    }
}
