//! A chat as plain lines, for scripts and pipes.

use std::{collections::VecDeque, fmt::Display};

use anyhow::Result;
use papercup_agent::{
    Asker, Desk, MAX_PROMPT_BYTES, News, NewsFeed, PendingApproval, Reply, SessionId, Streaming,
    Verdict,
};
use papercup_backend::{Decision, StopReason, TurnEvent};

use crate::{
    approvals, desk, terminal,
    turn_view::{self, TurnView},
};

pub(crate) struct PlainChat {
    desk: Desk,
    view: TurnView,
    replies: VecDeque<Reply>,
    news: Option<(SessionId, NewsFeed)>,
    /// The speaker's open requests.
    asked: Vec<PendingApproval>,
    /// Lines that were passed over in looking for an answer to those.
    held: VecDeque<String>,
    held_bytes: usize,
    input_ended: bool,
    failed: bool,
}

impl PlainChat {
    pub(crate) fn new(desk: Desk) -> Self {
        Self {
            desk,
            view: TurnView::new("", Streaming::Summary),
            replies: VecDeque::new(),
            news: None,
            asked: Vec::new(),
            held: VecDeque::new(),
            held_bytes: 0,
            input_ended: false,
            failed: false,
        }
    }

    /// Whether every line that was read has been seen through.
    pub(crate) fn all_well(&self) -> bool {
        !self.failed && self.replies.is_empty()
    }

    /// Runs to the end of standard input.
    pub(crate) async fn run(&mut self) -> Result<()> {
        loop {
            self.catch_up().await?;
            let idle = self.replies.is_empty();
            let blocked = !idle && !self.asked.is_empty();
            if idle && let Some(line) = self.held.pop_front() {
                self.held_bytes -= line.len();
                self.take(line).await?;
            } else if idle && self.input_ended {
                return Ok(());
            } else if blocked && (self.input_ended || self.held_bytes > MAX_PROMPT_BYTES) {
                self.deny_all().await?;
            } else {
                self.wait(idle || blocked).await?;
            }
        }
    }

    /// Follows the desk to its session, and shows all that is outstanding there.
    async fn catch_up(&mut self) -> Result<()> {
        let agent = self.desk.agent().ok();
        if agent.as_ref().map(|agent| agent.id()) != self.news.as_ref().map(|news| news.0) {
            self.news = agent.map(|agent| (agent.id(), agent.news()));
            self.asked.clear();
        }
        while let Some((_, feed)) = &mut self.news
            && let Some(news) = feed.outstanding().await?
        {
            self.tell(news).await?;
        }
        Ok(())
    }

    async fn wait(&mut self, wants_line: bool) -> Result<()> {
        tokio::select! {
            biased;
            Some(event) = async { Some(self.replies.front_mut()?.next().await) } => self.show(event).await,
            Some(news) = async { Some(self.news.as_mut()?.1.next().await) } => self.tell(news?).await,
            line = terminal::read_line(), if wants_line => match line? {
                None => {
                    self.input_ended = true;
                    Ok(())
                }
                Some(Err(refusal)) => self.fail(refusal).await,
                Some(Ok(line)) => self.arrive(line).await,
            },
        }
    }

    async fn arrive(&mut self, line: String) -> Result<()> {
        if line.trim().is_empty() {
            return Ok(());
        }
        if self.replies.is_empty() || desk::is_urgent(&line) {
            return self.take(line).await;
        }
        self.held_bytes += line.len();
        self.held.push_back(line);
        Ok(())
    }

    async fn take(&mut self, line: String) -> Result<()> {
        if !Desk::is_command(&line) {
            return self.send(line).await;
        }
        let output = match self.desk.run_line(&line).await {
            Ok(output) => output,
            Err(error) => return self.fail(error).await,
        };
        self.view.end_line().await?;
        let diff = output.diff.as_deref().unwrap_or_default();
        let parts = [&output.text, diff, &turn_view::hints(&output.follow_ups)];
        terminal::print(turn_view::stacked(parts) + "\n").await?;

        // The feed learns of an answer a moment later, and by then the next line would be read.
        let open = self.desk.switchboard().store().pending_approvals(None).await?;
        self.asked.retain(|approval| open.contains(approval));
        match output.prompt {
            Some(prompt) => self.send(prompt).await,
            None => Ok(()),
        }
    }

    async fn send(&mut self, message: String) -> Result<()> {
        let sent = async {
            let agent = self.desk.agent()?;
            self.view.streaming = agent.session().preferences.streaming;
            agent.turn(message).await.map(|reply| self.replies.push_back(reply))
        };
        match sent.await {
            Ok(()) => Ok(()),
            Err(error) => self.fail(error).await,
        }
    }

    async fn show(&mut self, event: Option<TurnEvent>) -> Result<()> {
        match event {
            None => drop(self.replies.pop_front()),
            Some(TurnEvent::End(Err(error))) => self.fail(error).await?,
            Some(TurnEvent::End(Ok(reason))) => match reason.shortfall() {
                Some(shortfall) if reason != StopReason::Cancelled => self.fail(shortfall).await?,
                _ => self.view.end_line().await?,
            },
            Some(event) => self.view.show(event).await?,
        }
        Ok(())
    }

    async fn tell(&mut self, news: News) -> Result<()> {
        let text = match news {
            News::Approval(approval) => {
                let hints = turn_view::hints(&approval.follow_ups());
                let text = turn_view::stacked([&approvals::in_full(&approval), &hints]);
                self.asked.extend((approval.asker == Asker::Speaker).then_some(approval));
                text
            }
            News::ApprovalClosed(id, verdict) => {
                self.asked.retain(|approval| approval.id != id);
                if verdict == Verdict::TimedOut {
                    self.view.note(format!("request {id} {verdict}")).await?;
                }
                return Ok(());
            }
            News::Bulletin(bulletin) => {
                turn_view::stacked([&bulletin.text, &turn_view::hints(&bulletin.follow_ups)])
            }
            _ => return Ok(()),
        };
        self.view.end_line().await?;
        Ok(terminal::print(text + "\n").await?)
    }

    async fn deny_all(&mut self) -> Result<()> {
        for approval in std::mem::take(&mut self.asked) {
            let store = self.desk.switchboard().store();
            if store.answer(approval.id, Decision::Deny).await?.is_some() {
                let (id, action) = (approval.id, approval.action);
                let why = format!("no line of the input answered it with /approve {id}");
                self.view.note(format!("denied the agent's request to {action}: {why}")).await?;
            }
        }
        Ok(())
    }

    async fn fail(&mut self, error: impl Display) -> Result<()> {
        self.failed = true;
        Ok(self.view.note(error).await?)
    }
}
