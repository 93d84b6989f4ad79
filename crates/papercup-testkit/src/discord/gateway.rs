//! The gateway: sessions, intents and replay.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::net::TcpStream;

use super::{
    Discord,
    message_json::withhold_content,
    rate_limits::Window,
    refusal::{snowflake, text},
    socket::{self, Frame, Link, Offence, Protocol},
    world::{Shared, World},
};

pub(super) mod intent {
    pub(crate) const NONE: u64 = 0;
    pub(crate) const GUILDS: u64 = 1;
    pub(crate) const MEMBERS: u64 = 1 << 1;
    pub(crate) const VOICE_STATES: u64 = 1 << 7;
    pub(crate) const PRESENCES: u64 = 1 << 8;
    pub(crate) const GUILD_MESSAGES: u64 = 1 << 9;
    pub(crate) const DIRECT_MESSAGES: u64 = 1 << 12;
    pub(crate) const MESSAGE_CONTENT: u64 = 1 << 15;
    pub(crate) const KNOWN: u64 = 0b11_0011_0001_1111_1111_1111_1111;
}

pub(super) struct Session {
    pub(super) id: String,
    intents: u64,
    /// Every event so far; the first has sequence number 1.
    events: Vec<Value>,
    link: Option<Link>,
}

impl Session {
    fn dispatch(&mut self, name: &str, data: Value) {
        let event = json!({"op": 0, "t": name, "s": self.events.len() + 1, "d": data});
        if let Some(link) = &self.link {
            link.json(&event);
        }
        self.events.push(event);
    }
}

impl World {
    pub(super) fn dispatch(&mut self, needs: u64, name: &str, data: Value) {
        for session in self.sessions.iter_mut().filter(|s| s.intents & needs == needs) {
            let mut data = data.clone();
            let has_content = matches!(name, "MESSAGE_CREATE" | "MESSAGE_UPDATE");
            let is_guarded = has_content && needs == intent::GUILD_MESSAGES;
            if is_guarded && session.intents & intent::MESSAGE_CONTENT == 0 {
                withhold_content(&mut data);
            }
            session.dispatch(name, data);
        }
    }

    pub(super) fn is_online(&self) -> bool {
        self.sessions.iter().any(|session| session.link.is_some())
    }

    pub(super) fn take_gateway_links(&mut self) -> impl Iterator<Item = Link> {
        self.sessions.iter_mut().filter_map(|session| session.link.take())
    }

    fn identify(&mut self, link: &Link, data: &Value) -> Result<(), Offence> {
        check_token(data)?;
        let intents = data["intents"].as_u64().filter(|intents| intents & !intent::KNOWN == 0);
        let intents = intents.ok_or((4013, "invalid intents".into()))?;
        let content = if self.may_read_content { 0 } else { intent::MESSAGE_CONTENT };
        if intents & (intent::MEMBERS | intent::PRESENCES | content) != 0 {
            return Err((4014, "a privileged intent that is not enabled".into()));
        }
        if !data["shard"].is_null() && data["shard"] != json!([0, 1]) {
            return Err((4010, "invalid shard".into()));
        }
        let id = format!("{:032x}", self.new_id());
        let ready = json!({
            "v": 10, "user": self.current_user_json(), "session_id": id, "shard": [0, 1],
            "guilds": [{"id": Discord::GUILD.to_string(), "unavailable": true}],
            "resume_gateway_url": self.gateway_url,
            "application": {"id": Discord::BOT.to_string(), "flags": self.application_flags()},
        });
        let mut session = Session { id, intents, events: Vec::new(), link: Some(link.clone()) };
        session.dispatch("READY", ready);
        if intents & intent::GUILDS != 0 {
            session.dispatch("GUILD_CREATE", self.guild_create_json());
        }
        self.sessions.retain(|session| session.link.is_some());
        self.sessions.push(session);
        self.log.push("gateway identify".into());
        Ok(())
    }

    fn resume(&mut self, link: &Link, data: &Value) -> Result<(), Offence> {
        check_token(data)?;
        let Some(session) = self.sessions.iter_mut().find(|s| data["session_id"] == s.id) else {
            link.json(&json!({"op": 9, "d": false}));
            return Ok(());
        };
        let missed = data["seq"].as_u64().and_then(|seen| session.events.get(seen as usize..));
        let missed = missed.ok_or((4007, "resumed from an event that was never sent".into()))?;
        missed.iter().for_each(|event| link.json(event));
        if let Some(old) = session.link.replace(link.clone()) {
            old.cut();
        }
        session.dispatch("RESUMED", json!({}));
        self.log.push("gateway resume".into());
        Ok(())
    }
}

fn check_token(data: &Value) -> Result<(), Offence> {
    let token = text(&data["token"]);
    let is_right = token.strip_prefix("Bot ").unwrap_or(token) == Discord::TOKEN;
    if is_right { Ok(()) } else { Err((4004, "wrong token".into())) }
}

struct Connection {
    shared: Arc<Shared>,
    sends: Window,
}

impl Protocol for Connection {
    fn open(&mut self, link: &Link) -> Duration {
        let interval = self.shared.read(|world| world.heartbeat_interval);
        link.json(&json!({"op": 10, "d": {"heartbeat_interval": interval.as_millis() as u64}}));
        interval
    }

    fn receive(&mut self, link: &Link, frame: &Frame) -> Result<bool, Offence> {
        if frame.len() > 4096 {
            return Err((4002, "a payload of more than 4096 bytes".into()));
        }
        if !self.sends.take() {
            return Err((4008, "more than 120 payloads in a minute".into()));
        }
        let payload = frame.to_text().ok().and_then(|text| serde_json::from_str(text).ok());
        let payload: Value = payload.ok_or((4002, "a payload that is not JSON".into()))?;
        let (op, data) = (payload["op"].as_u64(), &payload["d"]);
        self.shared.change(|world| {
            let has_session = world.sessions.iter().any(|s| link.is(s.link.as_ref()));
            match (op, has_session) {
                (Some(1), _) => link.json(&json!({"op": 11})),
                (Some(2), false) => world.identify(link, data)?,
                (Some(6), false) => world.resume(link, data)?,
                (Some(2 | 6), true) => return Err((4005, "identified twice".into())),
                (Some(3 | 4 | 8), false) => return Err((4003, "not identified".into())),
                (Some(3), true) => {}
                (Some(4), true) if snowflake(&data["guild_id"]) == Some(Discord::GUILD) => {
                    world.request_voice_state(data);
                }
                _ => return Err((4001, format!("unknown opcode or invalid payload for {op:?}"))),
            }
            Ok(op == Some(1))
        })
    }

    fn offended(&mut self, (code, what): Offence) {
        self.shared.change(|world| world.violate(code.into(), format!("gateway: {what}")));
    }

    fn ended(&mut self, link: &Link, code: Option<u16>) {
        self.shared.change(|world| {
            world.log.push(format!("gateway closed {code:?}"));
            let found = world.sessions.iter().position(|s| link.is(s.link.as_ref()));
            let Some(index) = found else { return };
            world.sessions[index].link = None;
            if matches!(code, Some(1000 | 1001)) {
                world.sessions.remove(index);
                world.move_bot(None);
            }
        });
    }
}

pub(super) async fn serve(shared: Arc<Shared>, stream: TcpStream) {
    if let Ok(socket) = songbird_tungstenite::accept_async(stream).await {
        let sends = Window::new(120, Duration::from_secs(60));
        socket::run(socket, Connection { shared, sends }).await;
    }
}
