//! Whole calls on a paused clock. Sound is a steady level that stands for a word, so each case
//! replays in milliseconds; the binary's tests hold calls with real voices and models.
#![allow(clippy::unwrap_used)]

mod overrun;
mod stage;

use std::{net::TcpListener, sync::Arc, time::Duration};

use papercup_agent::{Bulletin, Placement};
use papercup_backend::TurnEvent;
use papercup_call::{CallEvent, CallHandle, RealtimeOptions};
use papercup_realtime::Endpoint;
use stage::{COUGH, DISCARD, Sound::*, UNHEARABLE, call, call_with, hasty_call, realtime_call};

#[tokio::test(start_paused = true)]
async fn the_reply_is_spoken_without_its_markup_while_it_still_streams() {
    let call = call(&[Say("story"), Wait(100)]).await;
    assert_eq!(call.prompts, ["story"]);
    assert_eq!(call.synthesized[..2], ["Line 0 is here.", "Line 1 is here."]);
    assert_eq!(call.synthesized.len(), 10);
    assert_eq!(call.heard_ms, 10_000);
    let at = |wanted: fn(&CallEvent) -> bool| call.events.iter().position(wanted).unwrap();
    let end = at(|event| matches!(event, CallEvent::Agent(TurnEvent::End(_))));
    assert!(at(|event| matches!(event, CallEvent::Latency(_))) < end);
}

#[tokio::test(start_paused = true)]
async fn talking_over_the_reply_stops_it_and_the_agent_learns_what_was_heard() {
    let call = call(&[Say("story"), Wait(2050), Say("stop")]).await;
    let note = "[The user cut in on your last reply. They heard it only as far as: \"Line 0 is here. Line 1\"]";
    assert_eq!(call.prompts, ["story".into(), format!("{note}\n\nstop")]);
    assert!(call.heard_ms < 3000, "{}", call.heard_ms);
}

#[tokio::test(start_paused = true)]
async fn a_cough_a_murmur_or_its_own_echo_only_pauses_the_reply() {
    for sound in [COUGH, "okay", "here"] {
        let call = call(&[Say("story"), Wait(2700), Say(sound)]).await;
        assert_eq!(call.prompts, ["story"]);
        assert_eq!(call.heard_ms, 10_000);
    }
}

#[tokio::test(start_paused = true)]
async fn a_thai_or_lao_yes_is_not_the_echo_of_a_question_that_has_its_letters() {
    for (words, turns) in [("ตกลง", 2), ("ใช่", 2), ("ແມ່ນ", 2), ("ตกลงจะลบไฟล์นี้", 1)]
    {
        let call = call(&[Say("thai"), Wait(1000), Say(words)]).await;
        assert_eq!(call.prompts.len(), turns, "{words}");
    }
}

#[tokio::test(start_paused = true)]
async fn noise_alone_asks_nothing() {
    let call = call(&[Wait(1000), Say(COUGH), Wait(3000)]).await;
    assert!(call.prompts.is_empty() && call.synthesized.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_short_pause_does_not_split_a_sentence() {
    let call = call(&[Say("hello"), Wait(300), Say("stop")]).await;
    assert_eq!(call.prompts, ["hello stop"]);
}

#[tokio::test(start_paused = true)]
async fn what_is_said_while_the_agent_thinks_is_not_lost() {
    let call = call(&[Say("ponder"), Wait(3000), Say("hello")]).await;
    let last = call.prompts.last().unwrap();
    assert!(last.contains("got no answer: \"ponder\"") && last.ends_with("hello"), "{last}");
}

#[tokio::test(start_paused = true)]
async fn a_failed_turn_is_spoken_and_the_call_goes_on() {
    let call = call(&[Say("fail"), Wait(4000), Say("hello")]).await;
    assert_eq!(call.synthesized, ["Sorry, the agent has reached its rate limit.", "Fine."]);
}

#[tokio::test(start_paused = true)]
async fn a_transcriber_that_fails_is_owned_up_to_aloud_but_only_once() {
    let call =
        call(&[Say(UNHEARABLE), Wait(4000), Say(UNHEARABLE), Wait(4000), Say("hello")]).await;
    assert_eq!(call.synthesized, ["Sorry, I could not transcribe that.", "Fine."]);
}

#[tokio::test(start_paused = true)]
async fn a_cough_before_the_reply_begins_does_not_lose_it() {
    let call = call(&[Say("dawdle"), Wait(1000), Say(COUGH), Wait(6000)]).await;
    assert_eq!((call.prompts, call.synthesized), (vec!["dawdle".into()], vec!["Fine.".into()]));
    assert!(call.heard_ms >= 1000);
}

#[tokio::test(start_paused = true)]
async fn murmurs_do_not_add_up_to_an_interruption_or_reach_the_next_turn() {
    let script = [
        Say("story"),
        Wait(2000),
        Say("okay"),
        Wait(1500),
        Say("okay"),
        Wait(12_000),
        Say("hello"),
    ];
    let call = call(&script).await;
    assert_eq!((call.prompts, call.heard_ms), (vec!["story".into(), "hello".into()], 11_000));
}

#[tokio::test(start_paused = true)]
async fn someone_who_stops_at_an_open_word_is_waited_for() {
    let call = hasty_call(&[Say("to"), Wait(1200), Say("hello")]).await;
    assert_eq!(call.prompts, ["to hello"]);
}

#[tokio::test(start_paused = true)]
async fn a_reply_to_a_wrong_guess_is_neither_heard_nor_shown() {
    let call = hasty_call(&[Say("hello"), Wait(400), Say("stop")]).await;
    assert_eq!(call.prompts, ["hello", DISCARD, "hello stop"]);
    assert_eq!(call.heard_ms, 1000);
    let is_text = |event: &&CallEvent| matches!(event, CallEvent::Agent(TurnEvent::Text(_)));
    assert_eq!(call.events.iter().filter(is_text).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_turn_detector_can_earn_the_caller_time() {
    struct Unsure;
    #[papercup_backend::async_trait]
    impl papercup_speech::TurnDetector for Unsure {
        async fn is_finished(&self, _: papercup_audio::Audio) -> papercup_speech::Result<bool> {
            Ok(false)
        }
    }
    let script = [Say("hello"), Wait(900), Say("stop")];
    assert_eq!(call(&script).await.prompts.len(), 2);
    let patient = call_with(&script, |call, _| call.with_turn_detector(Arc::new(Unsure))).await;
    assert_eq!(patient.prompts, ["hello stop"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_silence_is_broken_by_a_chime() {
    assert_eq!(call(&[Say("dawdle")]).await.heard_ms, 220 + 1000);
    assert_eq!(call(&[Say("hello")]).await.heard_ms, 1000);
}

#[tokio::test(start_paused = true)]
async fn an_echo_of_a_question_leaves_it_open() {
    let call = call(&[Say("edit"), Wait(900), Say("that"), Wait(3000), Say("yes")]).await;
    assert_eq!(call.synthesized, [EDIT, "Allow."]);
}

const EDIT: &str = "The agent wants to edit main.rs. Do you allow that?";

#[tokio::test(start_paused = true)]
async fn a_spoken_answer_decides_an_approval_and_the_reply_goes_on() {
    for (answer, decision) in [("yes", "Allow."), ("no", "Deny.")] {
        let call = call(&[Say("edit"), Wait(3000), Say(answer)]).await;
        assert_eq!(call.synthesized, [EDIT, decision]);
        assert_eq!(call.prompts, ["edit"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_is_denied_when_the_caller_has_left_without_answering() {
    let call = call(&[Say("edit"), Wait(3000)]).await;
    assert_eq!(call.synthesized, [EDIT, "Deny."]);
    assert!(format!("{:?}", call.events).contains("the input ended with no answer"));
}

#[tokio::test(start_paused = true)]
async fn a_yes_counts_only_soon_after_the_question_has_been_heard() {
    for too_soon_or_late in [1000, 60_000] {
        let call =
            call(&[Say("edit"), Wait(too_soon_or_late), Say("yes"), Wait(3000), Say("no")]).await;
        assert_eq!(call.synthesized, [EDIT, EDIT, "Deny."]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_takes_a_key_unless_the_user_has_opted_in() {
    let script = [Say("make"), Wait(3000), Say("yes"), Wait(3000), Say("no")];
    let question =
        "The agent wants to run the command make. Use the key or button to allow that, or say no.";
    assert_eq!(call(&script).await.synthesized, [question, question, "Deny."]);

    let opted_in = call_with(&script[..3], |call, _| call.with_spoken_command_approval(true)).await;
    assert_eq!(opted_in.synthesized.last().unwrap(), "Allow.");
}

#[tokio::test(start_paused = true)]
async fn a_bulletin_and_a_typed_message_wait_for_the_lull() {
    let call = call_with(&[Say("story"), Wait(4000)], |call, agent| {
        let (handle, agent) = (call.handle(), agent.clone());
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(3)).await;
            let bulletin = Bulletin {
                headline: "It is done.".into(),
                text: "Done".into(),
                follow_ups: vec![],
            };
            agent.switchboard().store().post(agent.id(), bulletin).await.unwrap();
            assert_eq!(handle.send("typed").await.unwrap(), Placement::Queued);
        });
        call
    })
    .await;
    assert_eq!(call.synthesized[9..], ["Line 9 is here.", "Fine.", "It is done."]);
}

#[tokio::test(start_paused = true)]
async fn a_muted_caller_is_not_heard_and_playback_goes_on() {
    let call = call_with(&[Say("hello"), Wait(2000)], |call, _| {
        call.handle().set_muted(true);
        call.handle().say("Still here.").unwrap();
        call
    })
    .await;
    assert_eq!((call.prompts.len(), call.heard_ms), (0, 1000));
}

#[tokio::test(start_paused = true)]
async fn every_notice_that_waits_when_realtime_gives_up_is_spoken_locally() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", server.local_addr().unwrap());
    let keyless = Endpoint::new("".into()).with_base_url(&address).unwrap();
    let notices = ["One.", "Two.", "Three."];
    let mut call = realtime_call(&[Wait(100)], |call, _| {
        for notice in notices {
            call.handle().say(notice).unwrap();
        }
        call.with_realtime(RealtimeOptions::new(keyless))
    })
    .await;
    call.synthesized.retain(|text| !text.contains("going on with the local one"));
    assert_eq!(call.synthesized, notices);
}

#[tokio::test(start_paused = true)]
async fn the_talk_key_holds_the_turn_through_pauses_and_nothing_else_is_heard() {
    let script = [Say("fail"), Wait(1000), Say("hello"), Wait(3000), Say("stop"), Say("fail")];
    let call = call_with(&script, |call, _| {
        call.handle().set_muted(true);
        push_talk_key(call.handle(), 1200, 4295);
        call
    })
    .await;
    assert_eq!(call.prompts, ["hello stop"]);
    assert!(latencies(&call)[0] < Duration::from_millis(200), "{:?}", call.events);
}

#[tokio::test(start_paused = true)]
async fn a_murmur_with_the_talk_key_pushed_is_a_turn() {
    let call = call_with(&[Say("story"), Wait(2700), Say("okay"), Wait(1000)], |call, _| {
        push_talk_key(call.handle(), 3100, 700);
        call
    })
    .await;
    assert!(call.prompts.len() == 2 && call.prompts[1].ends_with("okay"), "{:?}", call.prompts);
}

#[tokio::test(start_paused = true)]
async fn a_closing_word_ends_the_turn_and_is_not_passed_on() {
    let script = [Say("hello"), Wait(3000), Say("stop"), Say("over"), Wait(3000), Say("hello")];
    let call = call_with(&script, |call, _| call.with_closing_word("Over")).await;
    assert_eq!(call.prompts, ["hello stop", "hello"]);
    assert!(latencies(&call)[0] < Duration::from_millis(700), "{:?}", call.events);
}

fn push_talk_key(handle: CallHandle, after_ms: u64, for_ms: u64) {
    tokio::spawn(async move {
        for (wait, pushed) in [(after_ms, true), (for_ms, false)] {
            tokio::time::sleep(Duration::from_millis(wait)).await;
            handle.set_talking(pushed);
        }
    });
}

fn latencies(call: &stage::Record) -> Vec<Duration> {
    let latency = |event: &CallEvent| match event {
        CallEvent::Latency(latency) => Some(*latency),
        _ => None,
    };
    call.events.iter().filter_map(latency).collect()
}
