use std::{collections::HashMap, sync::atomic::Ordering::Relaxed};

use papercup_audio::{Audio, AudioError, Capture, Playback, Resampler, loudness};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, MissedTickBehavior, interval},
};

use super::{
    handle::{Command, Shared},
    link::{Change, Link},
    player::Player,
};
use crate::{
    Agent, Delivery, Ended, Error, Event, Options, RATE,
    client::pcm::FRAME,
    conversation::{Action, Conversation, Input, Job},
};

/// Carries out what the conversation decides. Nothing in it waits, but for the next input.
pub(super) struct Driver<'a> {
    conversation: Conversation,
    link: Link<'a>,
    player: Player<'a>,
    agent: &'a dyn Agent,
    jobs: mpsc::Sender<Job>,
    shared: &'a Shared,
    on_event: &'a mut (dyn FnMut(Event) + Send),
    announcements: HashMap<u64, oneshot::Sender<Delivery>>,
    is_reconnecting: bool,
}

impl<'a> Driver<'a> {
    pub(super) fn new(
        options: &'a Options,
        shared: &'a Shared,
        playback: &'a Playback,
        agent: &'a dyn Agent,
        jobs: mpsc::Sender<Job>,
        on_event: &'a mut (dyn FnMut(Event) + Send),
    ) -> Self {
        let padding = options.session.turn_detection.padding();
        Self {
            conversation: Conversation::new(options.rotate_after, padding, Instant::now()),
            link: Link::new(options, agent),
            player: Player::new(playback),
            agent,
            jobs,
            shared,
            on_event,
            announcements: HashMap::new(),
            is_reconnecting: false,
        }
    }

    pub(super) async fn run(
        mut self,
        capture: &mut Capture,
        mut commands: mpsc::Receiver<Command>,
    ) -> Ended {
        let error = self.converse(capture, &mut commands).await.err();
        self.conversation.handle(Input::Closing, Instant::now());
        while let Some(action) = self.conversation.next_action() {
            // The end is decided, so a second reason for it is of no interest.
            let _ = self.carry_out(action);
        }
        commands.close();
        while let Ok(command) = commands.try_recv() {
            let _ = self.obey(command);
        }
        self.link.close().await;
        Ended { error, untold: self.conversation.into_untold() }
    }

    async fn converse(
        &mut self,
        capture: &mut Capture,
        commands: &mut mpsc::Receiver<Command>,
    ) -> Result<(), Error> {
        let mut resampler = Resampler::new(capture.rate(), RATE);
        let (mut has_input, mut has_told_end) = (true, false);
        let mut ticks = interval(FRAME);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let agent = self.agent;
        let mut update = agent.update();
        while !self.shared.stopped.load(Relaxed) && (has_input || !self.conversation.is_idle()) {
            tokio::select! {
                change = self.link.next() => self.follow(change)?,
                frame = capture.next(), if has_input => match frame {
                    Some(frame) => self.hear(frame, &mut resampler)?,
                    None => has_input = false,
                },
                word = &mut update, if self.conversation.has_room() => {
                    update = agent.update();
                    self.tell(Input::Agent(word))?;
                }
                Some(command) = commands.recv() => self.obey(command)?,
                _ = ticks.tick() => {
                    if !has_input {
                        // The server needs silence to find the end of the last words.
                        self.tell(Input::Sound(Audio::silence(FRAME, RATE).samples))?;
                    }
                    if !has_input && !has_told_end && self.conversation.has_heard_all() {
                        has_told_end = true;
                        (self.on_event)(Event::InputEnded);
                    }
                    let played = self.player.played();
                    self.tell(Input::Played(played))?;
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, change: Change) -> Result<(), Error> {
        match change {
            Change::Connected => {
                if std::mem::take(&mut self.is_reconnecting) {
                    (self.on_event)(Event::Reconnected);
                }
                self.tell(Input::Connected)
            }
            Change::Event(event) => self.tell(Input::Server(event)),
            Change::Lost(error) => {
                self.lose(error)?;
                self.perform()
            }
        }
    }

    fn lose(&mut self, error: Error) -> Result<(), Error> {
        let reason = error.to_string();
        self.link.retry(error)?;
        if !std::mem::replace(&mut self.is_reconnecting, true) {
            (self.on_event)(Event::Reconnecting(reason));
        }
        self.conversation.handle(Input::Disconnected, Instant::now());
        Ok(())
    }

    fn hear(
        &mut self,
        frame: Result<Audio, AudioError>,
        resampler: &mut Resampler,
    ) -> Result<(), Error> {
        let mut frame = match frame {
            Ok(frame) => frame,
            Err(error) if error.is_fatal() => return Err(error.into()),
            Err(error) => {
                (self.on_event)(Event::Notice(error.to_string()));
                return Ok(());
            }
        };
        if self.shared.muted.load(Relaxed) {
            frame.samples.fill(0.0);
        }
        self.shared.level.store(loudness(&frame.samples).to_bits(), Relaxed);
        let mut samples = Vec::new();
        resampler.push(&frame.samples, &mut samples);
        self.tell(Input::Sound(samples))
    }

    fn obey(&mut self, command: Command) -> Result<(), Error> {
        match command {
            Command::Text(text) => self.tell(Input::Typed(text)),
            Command::Announce { done, .. } if done.is_closed() => Ok(()),
            Command::Announce { id, text, wording, done } => {
                self.announcements.insert(id, done);
                self.tell(Input::Announce { id, text, wording })
            }
        }
    }

    fn tell(&mut self, input: Input) -> Result<(), Error> {
        for (id, _) in self.announcements.extract_if(|_, done| done.is_closed()) {
            self.conversation.withdraw(id);
        }
        self.conversation.handle(input, Instant::now());
        self.perform()
    }

    fn perform(&mut self) -> Result<(), Error> {
        while let Some(action) = self.conversation.next_action() {
            self.carry_out(action)?;
        }
        Ok(self.player.feed()?)
    }

    fn carry_out(&mut self, action: Action) -> Result<(), Error> {
        match action {
            // The callback may have just found the budget spent.
            Action::Send(_) if self.shared.stopped.load(Relaxed) => {}
            Action::Send(event) => self.link.send(&event).or_else(|error| self.lose(error))?,
            Action::Play(audio) => self.player.push(audio),
            Action::Silence => {
                let silenced = Input::Silenced(self.player.silence());
                self.conversation.handle(silenced, Instant::now());
            }
            Action::Job(job) => {
                if self.jobs.try_send(job).is_err() {
                    let notice = "the agent is not responding, so a message to it was lost";
                    (self.on_event)(Event::Notice(notice.into()));
                }
            }
            Action::Emit(event) => (self.on_event)(event),
            Action::Announced(id, delivery) => {
                if let Some(done) = self.announcements.remove(&id) {
                    let _ = done.send(delivery);
                }
            }
            Action::Rotate => self.link.rotate(),
            Action::Reconnect(error) => self.lose(error)?,
            Action::GiveUp(error) => return Err(error),
        }
        Ok(())
    }
}
