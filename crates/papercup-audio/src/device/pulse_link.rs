//! A blocking connection to the sound server, for questions or for one stream.
//!
//! The protocol crate's own client clears a megabyte for each read, wakes whenever it could
//! write, and ends at the first signal.

use std::{
    error::Error,
    fs,
    io::{BufReader, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    thread,
    time::Duration,
};

use pulseaudio::protocol::{
    self, AuthParams, AuthReply, Command, CommandReply, Descriptor, DescriptorFlags, Prop, Props,
    SetClientNameReply, TagStructReader,
};

use super::endpoint::{Failed, Running};

pub(super) type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How long an answer may take, until the link runs on its own thread.
const PATIENCE: Duration = Duration::from_secs(5);
/// A server that takes anyone still wants a cookie of this length.
const COOKIE_LENGTH: usize = 256;
/// The channel of all that is not sound.
const COMMANDS: u32 = u32::MAX;

pub(super) enum Message<'a> {
    Sound(&'a [u8]),
    /// The server wants this many bytes of sound.
    Request(usize),
    Reply(Reply<'a>),
    Other,
}

pub(super) struct Reply<'a> {
    body: &'a [u8],
    version: u16,
}

impl Reply<'_> {
    pub(super) fn parse<T: CommandReply>(mut self) -> Result<T> {
        Ok(TagStructReader::new(&mut self.body, self.version).read()?)
    }
}

pub(super) struct Link {
    socket: BufReader<UnixStream>,
    version: u16,
    packet: Vec<u8>,
}

impl Link {
    pub(super) fn open() -> Result<Self> {
        let socket = UnixStream::connect(pulseaudio::socket_path_from_env().ok_or("no socket")?)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let cookie = pulseaudio::cookie_path_from_env().and_then(|path| fs::read(path).ok());
        let cookie = cookie.unwrap_or_else(|| vec![0; COOKIE_LENGTH]);
        let version = protocol::MAX_VERSION;
        let mut link = Self { socket: BufReader::new(socket), version, packet: Vec::new() };
        let auth = AuthParams { version, supports_shm: false, supports_memfd: false, cookie };
        link.version = version.min(link.ask::<AuthReply>(&Command::Auth(auth))?.version);
        let mut props = Props::new();
        props.set(Prop::ApplicationName, c"papercup");
        link.ask::<SetClientNameReply>(&Command::SetClientName(props))?;
        Ok(link)
    }

    pub(super) fn ask<T: CommandReply>(&mut self, command: &Command) -> Result<T> {
        self.send(command)?;
        loop {
            if let Message::Reply(reply) = self.receive()? {
                return reply.parse();
            }
        }
    }

    /// Replies come in order, so commands need no numbers of their own.
    pub(super) fn send(&mut self, command: &Command) -> Result<()> {
        self.packet.clear();
        protocol::write_command_message(&mut self.packet, 0, command, self.version)?;
        Ok(self.socket.get_mut().write_all(&self.packet)?)
    }

    pub(super) fn send_sound(&mut self, channel: u32, samples: &[f32]) -> Result<()> {
        let (length, flags) = (size_of_val(samples).try_into()?, DescriptorFlags::empty());
        self.packet.clear();
        let descriptor = Descriptor { length, channel, offset: 0, flags };
        protocol::write_descriptor(&mut self.packet, &descriptor)?;
        self.packet.extend(samples.iter().flat_map(|sample| sample.to_le_bytes()));
        Ok(self.socket.get_mut().write_all(&self.packet)?)
    }

    pub(super) fn receive(&mut self) -> Result<Message<'_>> {
        let descriptor = protocol::read_descriptor(&mut self.socket)?;
        self.packet.resize(descriptor.length as usize, 0);
        self.socket.read_exact(&mut self.packet)?;
        let (mut body, version) = (&self.packet[..], self.version);
        if descriptor.channel != COMMANDS {
            return Ok(Message::Sound(body));
        }
        match Command::read_tag_prefixed(&mut body, version).map(|(_, command)| command) {
            Ok(Command::Request(request)) => Ok(Message::Request(request.length as usize)),
            Ok(Command::Reply) => Ok(Message::Reply(Reply { body, version })),
            Ok(Command::Error(error)) => Err(format!("the server answered {error:?}").into()),
            Ok(Command::PlaybackStreamKilled(_) | Command::RecordStreamKilled(_)) => {
                Err("the server ended the stream".into())
            }
            // The crate cannot read every event.
            _ => Ok(Message::Other),
        }
    }

    /// Repeats `step` on a thread of its own, until it fails or the result is dropped.
    pub(super) fn run(
        mut self,
        mut step: impl FnMut(&mut Self) -> Result<()> + Send + 'static,
        mut failed: Failed,
    ) -> Result<Running> {
        self.socket.get_ref().set_read_timeout(None)?;
        let plug = Plug(self.socket.get_ref().try_clone()?);
        thread::spawn(move || {
            loop {
                if let Err(error) = step(&mut self) {
                    return failed(error.to_string());
                }
            }
        });
        Ok(Box::new(plug))
    }
}

/// Ends the connection and its thread when dropped, even if the server has hung.
struct Plug(UnixStream);

impl Drop for Plug {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
