//! The screen's loop. It waits for keys and events, and draws only after a change.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use papercup_agent::{Desk, News, NewsFeed, Reply, SessionId, Streaming, Verdict};
use papercup_backend::Decision;
use tokio::{
    sync::mpsc,
    time::{self, MissedTickBehavior},
};

use super::{
    outbox,
    seat::Seat,
    tty::{self, Tty},
    ui::{Action, Asker, Facts, Kind, State, Update},
};
use crate::{approvals, desk};

/// The least time between two drawings.
const FRAME: Duration = Duration::from_millis(16);
const METER_PERIOD: Duration = Duration::from_millis(80);

pub(super) struct App<'a> {
    desk: &'a Desk,
    seat: &'a Seat,
    tty: Tty,
    state: State,
    lines: mpsc::Sender<String>,
    /// Commands that did not wait their turn.
    urgent: FuturesUnordered<LocalBoxFuture<'a, ()>>,
    replies: VecDeque<Reply>,
    /// The feed of a session, with or without a call.
    news: Option<((SessionId, bool), NewsFeed)>,
    /// Ctrl-C has been pressed for the running turn, so another quits.
    cancelled: bool,
}

impl<'a> App<'a> {
    pub(super) fn new(
        desk: &'a Desk,
        seat: &'a Seat,
        tty: Tty,
        lines: mpsc::Sender<String>,
    ) -> Self {
        let (state, urgent, replies) = Default::default();
        Self { desk, seat, tty, state, lines, urgent, replies, news: None, cancelled: false }
    }

    /// Runs until the user quits.
    pub(super) async fn run(
        mut self,
        mut updates: mpsc::Receiver<Update>,
        mut replies: mpsc::Receiver<Reply>,
    ) -> Result<()> {
        let (width, height) = crossterm::terminal::size()?;
        self.state.resize(width, height);
        let (mut events, mut meter) = (tty::events(), time::interval(METER_PERIOD));
        meter.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut stale, mut next_frame) = (true, Instant::now());
        loop {
            stale |= self.catch_up();
            if stale && Instant::now() >= next_frame {
                self.tty.draw(&self.state)?;
                self.state.drawn(Instant::now());
                (stale, next_frame) = (false, Instant::now() + FRAME);
            }
            tokio::select! {
                () = time::sleep_until(next_frame.into()), if stale => {}
                _ = meter.tick(), if self.state.facts.in_call => {
                    stale |= self.seat.phone.call().is_some_and(|call| self.state.hear(call.level()));
                    continue;
                }
                event = events.recv() => {
                    let Some((event, at)) = event else { return Ok(()) };
                    if let Some(action) = self.state.input(event, at) && !self.act(action).await? {
                        return Ok(());
                    }
                }
                Some(update) = updates.recv() => self.state.update(update),
                Some(reply) = replies.recv() => self.replies.push_back(reply),
                Some(()) = self.urgent.next() => {}
                Some(event) = async { Some(self.replies.front_mut()?.next().await) } => {
                    let streaming = self.desk.agent().map(|agent| agent.session().preferences.streaming);
                    match event.map(|event| outbox::of_turn(event, streaming.unwrap_or(Streaming::Off))) {
                        Some(Some(update)) => self.state.update(update),
                        Some(None) => {}
                        None => drop(self.replies.pop_front()),
                    }
                }
                Some(news) = async { Some(self.news.as_mut()?.1.next().await) } => match news {
                    Ok(news) => self.tell(news),
                    Err(error) => self.state.update(Update::Line(Kind::Problem, error.to_string())),
                },
            }
            stale = true;
        }
    }

    /// Follows the desk to its session. True if that changes what is shown.
    fn catch_up(&mut self) -> bool {
        let (agent, call) = (self.desk.agent().ok(), self.seat.phone.call());
        let in_call = call.is_some();
        if agent.as_ref().map(|agent| (agent.id(), in_call))
            != self.news.as_ref().map(|news| news.0)
        {
            self.state.forget_approvals();
            self.news = agent.as_ref().map(|agent| {
                // A call says the bulletins, and passes them on.
                let feed = if in_call { agent.news().approvals_only() } else { agent.news() };
                ((agent.id(), in_call), feed)
            });
        }
        self.cancelled &= agent.as_ref().is_some_and(|agent| agent.status().unfinished_turns > 0);
        let title = agent.map_or("no session".into(), |agent| {
            let (name, status) = (agent.session().name, agent.status());
            format!("{name} · {} · {}", status.backend.id, status.permission_mode)
        });
        let muted = call.as_ref().is_some_and(|call| call.is_muted());
        let talking = call.is_some_and(|call| call.is_talking());
        let facts = Facts { title, turns: self.replies.len(), in_call, muted, talking };
        let changed = facts != self.state.facts;
        self.state.facts = facts;
        changed
    }

    /// False if it is time to quit.
    async fn act(&mut self, action: Action) -> Result<bool> {
        match action {
            Action::Submit(line) if desk::is_urgent(&line) => self.run_now(line),
            Action::Submit(line) => {
                if self.lines.try_send(line).is_err() {
                    self.complain("too many lines are waiting; Up brings that one back");
                }
            }
            Action::Answer(id, Decision::Allow) => self.run_now(format!("/approve {id} allow")),
            Action::Answer(id, Decision::AllowForSession) => {
                self.run_now(format!("/approve {id} session"))
            }
            Action::Answer(id, Decision::Deny) => self.run_now(format!("/approve {id} deny")),
            Action::Complete(line) => match self.desk.complete_line(&line).await {
                Ok((start, ways)) => self.state.complete(start, ways),
                Err(error) => self.complain(error),
            },
            Action::ToggleMute => match self.seat.phone.call() {
                Some(call) => call.set_muted(!call.is_muted()),
                None => self.complain("there is no call to mute; start one with /voice"),
            },
            Action::ToggleTalk => match self.seat.phone.call() {
                Some(call) => call.set_talking(!call.is_talking()),
                None => self.complain("there is no call to talk in; start one with /voice"),
            },
            Action::Interrupt => {
                self.cancelled =
                    !self.cancelled && self.desk.agent().is_ok_and(|agent| agent.cancel() > 0);
                return Ok(self.cancelled || self.state.clear_line());
            }
            Action::Repaint => self.tty.wipe()?,
            Action::Quit => return Ok(false),
        }
        Ok(true)
    }

    fn run_now(&mut self, command: String) {
        let (seat, desk) = (self.seat, self.desk);
        self.urgent.push(seat.take(desk, command).boxed_local());
    }

    fn tell(&mut self, news: News) {
        let update = match news {
            News::Approval(approval) => {
                let (text, diff) = approvals::text_and_diff(&approval);
                Update::Ask { text, diff: diff.into(), asker: Asker::Approval(approval.id) }
            }
            News::ApprovalClosed(id, verdict) => {
                // A key or a command says so itself, but a spoken answer does not.
                if self.state.is_asking(id) || verdict == Verdict::TimedOut {
                    self.state.update(Update::Line(Kind::Note, format!("request {id}: {verdict}")));
                }
                Update::Closed(id)
            }
            News::Bulletin(bulletin) => outbox::of_bulletin(&bulletin),
            _ => return,
        };
        self.state.update(update);
    }

    fn complain(&mut self, problem: impl ToString) {
        self.state.update(Update::Line(Kind::Problem, problem.to_string()));
    }
}
